"""The page in headless Chromium."""

import json
import re
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from coinkeras.cli.main import main
from coinkeras.data.masks import read_labels
from coinkeras.data.track_results import format_mask_name, read_rows
from tests.annotation_page.drawn_clip import draw_two_objects
from tests.media import compute_mask_iou, write_video

TIMEOUT_MS = 240_000  # It includes loading the models on a busy machine.
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture
def page(browser):
    """A page that fails its test after a script error or a request to another host."""
    page, problems = browser.new_page(viewport={"width": 1100, "height": 700}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda x: re.match(r"(blob:)?http://127.0.0.1:", x.url) or problems.append(x)
    )
    page.on("console", lambda x: "Content Security Policy" in x.text and problems.append(x.text))
    yield page
    page.close()
    assert problems == []


def wait_until_idle(page):
    expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#save-status")).not_to_have_text("Saving…")


def move_to_pixel(page, x, y):
    wait_until_idle(page)
    frame = page.locator("#frame")
    box = frame.bounding_box()
    scale = box["width"] / int(frame.get_attribute("width"))
    page.mouse.move(box["x"] + x * scale, box["y"] + y * scale)


def click_pixel(page, x, y, button="left"):
    move_to_pixel(page, x + 0.5, y + 0.5)
    page.mouse.down(button=button)
    page.mouse.up(button=button)
    wait_until_idle(page)


def drag_box(page, x, y, w, h):
    move_to_pixel(page, x, y)
    page.mouse.down()
    move_to_pixel(page, x + w, y + h)
    page.mouse.up()
    wait_until_idle(page)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        wait_until_idle(page)


def enter_text(page, field, text):
    field.fill(text)
    press_keys(page, "Enter")


def track_objects(page):
    page.keyboard.press("t")
    review_hint = page.locator("#hint", has_text="Review the track")
    expect(review_hint.or_(page.get_by_role("alert")).first).to_be_visible()
    assert page.locator("#error-text").text_content() == ""


def read_saved_objects(output):
    return json.loads((output / "prompts.json").read_text(encoding="utf-8"))["objects"]


def test_editing_with_the_mouse_and_the_keyboard(page, client, output):
    page.goto(client.url)
    expect(page.locator("#hint")).to_contain_text("Click the object")
    click_pixel(page, 20, 24, "right")
    expect(page.get_by_role("alert")).to_contain_text("Click the object first")
    click_pixel(page, 20, 24)
    mask = page.locator("#masks path.prompt")
    assert mask.evaluate("x => x.getBBox().width") == 25
    page.mouse.wheel(0, -400)  # Clicks still hit their pixels after a zoom.
    expect(page.locator("#zoom-level")).to_have_text(re.compile(r"\d{4}%"))
    click_pixel(page, 26, 24, "right")
    assert mask.evaluate("x => x.getBBox().width") == 18
    prompt = {"frame": 0, "points": [[20, 24]], "negative_points": [[26, 24]]}
    press_keys(page, "0", "End", "Control+z")
    assert read_saved_objects(output) == {"object 1": [{"frame": 0, "points": [[20, 24]]}]}
    assert mask.evaluate("x => x.getBBox().width") == 25
    press_keys(page, "Control+Shift+z")
    assert read_saved_objects(output) == {"object 1": [prompt]}

    name, name_field = "&lt;b&gt; #1 50% {{x}}", page.get_by_label("Object name")
    enter_text(page, name_field, "<b>bold</b>")
    expect(page.get_by_role("alert")).to_contain_text("'<b>bold</b>' is not valid")
    expect(name_field).to_have_value("object 1")
    enter_text(page, name_field, name)
    expect(page.locator("#markers > text")).to_have_text(f"{name} · obverse")

    press_keys(page, "n", "t")
    expect(page.get_by_role("alert")).to_contain_text("“object 2” has no prompt of its obverse")
    press_keys(page, "c")
    for corner in ((69, 39), (69, 57), (87, 57), (87, 39)):  # Counterclockwise.
        click_pixel(page, *corner)
    corners = read_saved_objects(output)["object 2"][0]["corners"]
    assert np.floor(corners).tolist() == [[69, 39], [87, 39], [87, 57], [69, 57]]
    press_keys(page, "1", "Shift+ArrowRight", "ArrowRight", "ArrowRight", "a")
    assert read_saved_objects(output)[name] == [prompt, {"frame": 12, "absent": True}]

    track_objects(page)
    press_keys(page, "Home", "]")
    expect(page.get_by_label("Frame", exact=True)).to_have_value("5")  # The first flip.
    expect(page.locator("#markers > text").first).to_have_text(f"{name} · reverse · 90%")
    click_pixel(page, 25, 24)  # A correction keeps the tracked side.
    assert read_saved_objects(output)[name][-1]["side"] == "reverse"
    press_keys(page, "Delete", "Space")
    expect(page.get_by_label("Frame", exact=True)).to_have_value("19")
    client.stop_server()
    expect(page.get_by_role("alert")).to_contain_text("The server does not respond")


def test_from_an_empty_directory_to_corrected_results_of_two_objects(
    page, start_server, output, tmp_path
):
    images, labels = draw_two_objects(256, [5, 15, 40, 140, 165, 175], [10] * 5)
    video = write_video(tmp_path / "two.mp4", images)
    page.goto(start_server(video=str(video)).url)

    x, y, w, h = cv2.boundingRect(labels["coin"][0])
    click_pixel(page, x + w // 4, y + h // 2)
    page.route("**/features", lambda route: route.abort())  # Each would cost a second.
    enter_text(page, page.get_by_label("Object name"), "coin")
    page.get_by_role("button", name="Add object").click()
    enter_text(page, page.get_by_label("Object name").last, "card")
    page.get_by_role("button", name="Corners").click()
    for corner in cv2.boxPoints(cv2.minAreaRect(cv2.findNonZero(labels["card"][0]))).tolist():
        click_pixel(page, *corner)
    expect(page.locator("#masks path.prompt")).to_have_count(2)
    track_objects(page)
    frame_field = page.get_by_label("Frame", exact=True)
    enter_text(page, frame_field, "1")
    assert page.locator("#masks path.tracked").count() == 2

    certainties = {
        (name, row["frame"]): float(row["confidence"]) * (0.5 + abs(float(row["p_obverse"]) - 0.5))
        for name in labels
        for row in read_rows(output / f"objects/{name}/track.csv")
        if row["side"] and row["frame"] != "0"
    }
    press_keys(page, "u")
    selected_name = page.locator("li[aria-current=true] input").input_value()
    assert certainties[selected_name, frame_field.input_value()] < min(certainties.values()) + 1e-3

    enter_text(page, frame_field, "5")
    press_keys(page, "2", "a", "1", "ArrowLeft", "r")
    drag_box(page, *cv2.boundingRect(labels["coin"][4]))
    page.reload()
    expect(page.get_by_label("Object name").last).to_have_value("card")
    track_objects(page)
    image = page.get_by_alt_text("The obverse of card, rectified")
    assert image.evaluate("async x => (await x.decode(), x.naturalWidth)") > 0
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Results").click()

    for name, expected_labels in (("coin", [1, 2, 2]), ("card", [1, 1, 0])):
        masks = [read_labels(output / "objects" / name / format_mask_name(x)) for x in range(6)]
        assert [masks[x].max() for x in (1, 4, 5)] == expected_labels
        assert all(compute_mask_iou(masks[x], labels[name][x]) > 0.8 for x in (0, 1, 4))
    expected = tmp_path / "expected"
    options = [f"video={video}", f"prompts={output}/prompts.json", f"output={expected}"]
    assert main(["track", *options, "pictures=false"]) == 0
    paths = [x for x in expected.rglob("*") if x.suffix in (".png", ".csv")]
    assert len(paths) > 16
    with ZipFile(download.value.path()) as archive:
        for path in paths:
            assert archive.read(path.relative_to(expected).as_posix()) == path.read_bytes(), path
