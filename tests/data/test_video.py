from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from coinkeras.data.video import Video
from coinkeras.errors import InputError
from tests.media import compute_mask_iou, draw_disc_labels, render_labels, write_video

IMAGES = [render_labels(draw_disc_labels(3 * index)) for index in range(8)]


def assert_frames_match(video, images, tolerance=4):
    frames = list(video.frames())
    assert [frame.index for frame in frames] == list(range(len(images)))
    for index, frame in enumerate(frames):
        errors = [np.abs(frame.image.astype(int) - image).mean() for image in images]
        assert np.argmin(errors) == index and errors[index] < tolerance
    assert video.warning is None


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("take:2 %d (1), ü.MOV", "libx264", "yuvj420p"),
        ("a.mov", "libx265", "yuv420p10le"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("b-frames.avi", "libx264", "yuv420p"),
    ],
)
def test_codecs_and_containers_decode(tmp_path, monkeypatch, name, codec, pix_fmt):
    write_video(tmp_path / name, IMAGES, codec, pix_fmt)
    monkeypatch.chdir(tmp_path)
    assert_frames_match(Video(name), IMAGES)
    times = [frame.time_s for frame in Video(name).frames()]
    assert times == pytest.approx(np.arange(8) / 30, abs=1e-3)


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
def test_animations_decode(tmp_path, name):
    first_image, *other_images = map(Image.fromarray, IMAGES)
    first_image.save(
        tmp_path / name, save_all=True, append_images=other_images, duration=50, lossless=True
    )
    assert_frames_match(Video(tmp_path / name), IMAGES, tolerance=0.1)
    assert list(Video(tmp_path / name).frames())[-1].time_s == pytest.approx(0.35)


def test_odd_size_at_240_fps_decodes(tmp_path):
    images = [image[:63, :95] for image in IMAGES]
    video = Video(write_video(tmp_path / "a.mp4", images, pix_fmt="yuv444p", fps=240))
    assert_frames_match(video, images)
    assert list(video.frames())[-1].time_s == pytest.approx(7 / 240)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_display_matrix_is_applied(tmp_path, rotation, mirror):
    path = write_video(tmp_path / "a.mov", IMAGES, rotation=rotation, mirror=mirror)
    expected_images = [
        np.rot90(image, rotation // 90)[:, :: -1 if mirror else 1] for image in IMAGES
    ]
    assert_frames_match(Video(path), expected_images)
    if not mirror:
        assert (
            np.abs(
                cv2.VideoCapture(path).read()[1][..., ::-1] - expected_images[0].astype(int)
            ).mean()
            < 4
        )


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate_preserves_timestamps(tmp_path, name):
    times_ms = [0, 10, 20, 120, 130, 500, 533, 900]
    video = Video(write_video(tmp_path / name, IMAGES, times_ms=times_ms))
    assert [1000 * frame.time_s for frame in video.frames()] == pytest.approx(times_ms)
    assert video.warning is None


def test_directory_with_one_based_file_names_is_read_in_order(tmp_path):
    images = [render_labels(draw_disc_labels(3 * index)) for index in range(11)]
    for number, image in enumerate(images, 1):
        Image.fromarray(image).save(tmp_path / f"frame{number}.{'PNG' if number % 2 else 'JPG'}")
    (tmp_path / ".DS_Store").touch()
    assert_frames_match(Video(tmp_path), images)
    assert [(frame.index, frame.time_s) for frame in Video(tmp_path, fps=10).frames(2, 4)] == [
        (2, 0.2),
        (3, 0.3),
    ]
    Image.new("RGB", (5, 5)).save(tmp_path / "frame12.png")
    with pytest.raises(InputError, match=r"frame12.png is 5×5.*end=11"):
        list(Video(tmp_path).frames())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mkv", {}),
        ("fragments.mp4", {"frag_duration": "100000"}),
        ("trimmed.mov", {"times_ms": range(-66, 250, 33)}),
    ],
)
def test_pick_matches_frames_and_rejects_out_of_range_index(tmp_path, name, options):
    # Phones trim with an edit list and keep the trimmed frames in the file.
    trimmed_images = IMAGES[:2] * ("times_ms" in options)
    video = Video(write_video(tmp_path / name, trimmed_images + IMAGES, **options))
    frames = list(video.frames())
    assert all((image == frames[index].image).all() for index, image in video.pick({1, 7}).items())
    for access_past_end in (lambda: video.check_index(8), lambda: list(video.frames(8))):
        with pytest.raises(InputError, match=r"no frame 8.*0 to 7"):
            access_past_end()
    with pytest.raises(InputError, match=r"no frame 8.*0 to 7"):
        video.pick({8})


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_truncated_video_yields_frames_and_reports_last_index(tmp_path, name, options):
    noise = list(np.random.default_rng(0).integers(0, 256, (60, 64, 96, 3), np.uint8))
    path = write_video(tmp_path / name, noise, **options)
    original_images = [frame.image for frame in Video(path).frames()]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    video = Video(path)
    frames = list(video.frames())
    assert 15 < len(frames) < 40
    assert all((frame.image == original_images[frame.index]).all() for frame in frames[:15])
    assert f"ends after frame {len(frames) - 1}" in video.warning


def test_non_video_input_is_rejected(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "zero.mp4").touch()
    (tmp_path / "notes.txt").write_text("Heads or tails?\n" * 200)
    truncated_path = write_video(tmp_path / "truncated.mp4", IMAGES)
    truncated_path.write_bytes(truncated_path.read_bytes()[:600])
    for name in ("none.mp4", "empty", "zero.mp4", "notes.txt", "truncated.mp4"):
        with pytest.raises(InputError, match=name):
            Video(tmp_path / name)


def test_frames_over_pixel_limit_are_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr("coinkeras.data.frame_sources.MAX_FRAME_PIXELS", 96 * 64 - 1)
    Image.fromarray(IMAGES[0]).save(tmp_path / "0.png")
    with pytest.raises(InputError, match=r"a\.mp4 is 96×64, over the limit"):
        Video(write_video(tmp_path / "a.mp4", IMAGES))
    with pytest.raises(InputError, match=r"0\.png is 96×64, over the limit"):
        Video(tmp_path).pick([0])


@pytest.mark.parametrize(
    ("name", "options", "interval_s"),
    [
        ("a.tif", {}, 1 / 10),
        ("a.png", {"duration": 50}, 0.05),
        ("fallback.png", {"duration": 50, "default_image": True}, 0.05),
        ("a.avif", {"duration": 50, "speed": 10}, 0.05),
    ],
)
def test_every_frame_of_a_multi_frame_image_is_read(
    tmp_path, monkeypatch, name, options, interval_s
):
    fallback_images = [IMAGES[0] * 0] * ("default_image" in options)
    first_image, *other_images = map(Image.fromarray, fallback_images + IMAGES)
    first_image.save(tmp_path / name, save_all=True, append_images=other_images, **options)
    video = Video(tmp_path / name, fps=10)
    assert_frames_match(video, IMAGES)
    assert video.read_frame(7).time_s == pytest.approx(7 * interval_s)
    monkeypatch.setattr("coinkeras.data.video.MAX_CHUNK_BYTES", 3 * IMAGES[0].nbytes)
    for actual, expected in zip(
        video.read_frames_backward(1), list(video.frames(1))[::-1], strict=True
    ):
        assert actual.index == expected.index and (actual.image == expected.image).all()
    with pytest.raises(InputError, match="has 8 frames where one image is expected"):
        list(Video(tmp_path).frames())


def test_a_photo_with_an_embedded_preview_has_one_frame(tmp_path):
    image, preview = Image.fromarray(IMAGES[0]), Image.new("RGB", (12, 8))
    image.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    image, preview = image.copy(), preview.copy()  # Saving leaves encoder settings on an image.
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    image.save(tmp_path / "a.tif", save_all=True, append_images=[preview])
    for name in ("a.jpg", "a.tif"):
        assert_frames_match(Video(tmp_path / name), IMAGES[:1])


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.m2v", "mpeg2video")])
@pytest.mark.parametrize(("fps", "expected_fps"), [(30, 30), (None, 50)])
def test_a_raw_stream_has_the_given_rate_or_its_own(tmp_path, name, codec, fps, expected_fps):
    video = Video(write_video(tmp_path / name, IMAGES, codec, fps=50), fps)
    assert video.fps == expected_fps
    assert [x.time_s for x in video.frames()] == pytest.approx(np.arange(8) / expected_fps)
    assert video.warning is None


@pytest.mark.parametrize("rotation", [0, 90])
def test_pixels_are_made_square_and_so_are_masks_of_the_stored_size(tmp_path, rotation):
    stored_images = [cv2.resize(x, (72, 64), interpolation=cv2.INTER_AREA) for x in IMAGES]
    options = {"rotation": rotation, "codec_options": {"aspect": "4/3"}}
    video = Video(write_video(tmp_path / "a.mp4", stored_images, **options))
    assert_frames_match(video, [np.rot90(image, rotation // 90) for image in IMAGES])
    stored_mask, mask = (
        np.rot90(x[0][..., 0] > 180, rotation // 90) for x in (stored_images, IMAGES)
    )
    assert compute_mask_iou(video.resize_to_display(stored_mask), mask) > 0.9
    assert video.resize_to_display(mask) is mask


def write_yuv_video(path, signal, size, luma_weights, **tags):
    """Encode one color, R'G'B' from 0 to 1, with the limited-range equations of ITU-T H.273."""
    red_weight, blue_weight = luma_weights
    luma = np.dot(signal, (red_weight, 1 - red_weight - blue_weight, blue_weight))
    cb, cr = (signal[2] - luma) / (2 - 2 * blue_weight), (signal[0] - luma) / (2 - 2 * red_weight)
    codes = np.rint([64 + 876 * luma, 512 + 896 * cb, 512 + 896 * cr]).astype("<u2")
    frame = av.VideoFrame(*size, "yuv420p10le")
    for plane, code in zip(frame.planes, codes, strict=True):
        plane.update(np.full(plane.buffer_size // 2, code))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast", "qp": "0"} | tags)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = *size, "yuv420p10le"
        container.mux(stream.encode(frame) + stream.encode(None))
    return Video(path).read_frame(0).image[8, 8]


BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)


@pytest.mark.parametrize(
    ("size", "luma_weights", "tags"),
    [
        ((1280, 16), BT709, {}),
        ((16, 1280), BT709, {}),
        ((720, 576), BT601, {}),
        ((1280, 16), BT601, {"colorspace": "smpte170m"}),
        ((16, 16), BT709, {"colorspace": "bt709"}),
    ],
)
def test_the_color_matrix_follows_the_tag_or_else_the_size(tmp_path, size, luma_weights, tags):
    color = np.array([40, 200, 60])
    decoded_color = write_yuv_video(tmp_path / "a.mp4", color / 255, size, luma_weights, **tags)
    assert decoded_color == pytest.approx(color, abs=3)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
@pytest.mark.parametrize("color", [(200, 60, 50), (60, 160, 90), (120, 120, 120)])
def test_hdr_gives_the_colors_that_were_mapped_into_it(tmp_path, transfer, color):
    bt709_to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    nits = 203 * np.dot(bt709_to_bt2020, (np.array(color) / 255) ** 2.4)  # ITU-R BT.2408
    if transfer == "smpte2084":
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (np.dot(nits, (0.2627, 0.678, 0.0593)) / 1000) ** (-0.2 / 1.2)
        logarithm = 0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithm)
    tags = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": transfer}
    decoded_color = write_yuv_video(tmp_path / "a.mp4", signal, (16, 16), BT2020, **tags)
    assert decoded_color == pytest.approx(color, abs=4)


def test_excluded_files_are_not_frames_and_a_size_change_names_its_first_file(tmp_path):
    for index, image in enumerate([*IMAGES[:3], IMAGES[3][:9], IMAGES[4][:9]]):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    with pytest.raises(InputError, match=r"3\.png is 96×9.*end=3"):
        next(Video(tmp_path).read_frames_backward())
    excluded_paths = [tmp_path / "3.png", tmp_path / "../" / tmp_path.name / "4.png", Path("0.png")]
    assert_frames_match(Video(tmp_path, exclude=excluded_paths), IMAGES[:3])


@pytest.mark.parametrize(
    ("name", "options", "is_seekable"),
    [
        ("a.mp4", {}, True),
        ("open-gop.mp4", {"codec_options": {"x264-params": "open-gop=1:keyint=7:b-adapt=0"}}, True),
        ("a.mov", {"codec": "libx265"}, True),
        ("a.mkv", {"times_ms": [index**2 + 20 * index for index in range(24)]}, True),
        ("trimmed.mov", {"times_ms": range(-66, 726, 33)}, True),
        ("a.webm", {"codec": "libvpx-vp9"}, True),
        ("a.ts", {}, True),
        ("cut.ts", {}, True),
        ("a.avi", {}, False),
        ("a.h264", {}, False),
    ],
)
def test_random_access_gives_the_sequential_frames(
    tmp_path, monkeypatch, name, options, is_seekable
):
    images = [render_labels(draw_disc_labels(2 * index)) for index in range(24)]
    path = write_video(tmp_path / name, images, **{"codec_options": {"g": "7"}} | options)
    if name == "cut.ts":  # It starts between two keyframes.
        path.write_bytes(path.read_bytes()[188 * 12 :])
    video = Video(path)
    frames = list(video.frames())
    assert video.count_frames() == len(frames) > 8
    if is_seekable:
        monkeypatch.delattr("coinkeras.data.frame_sources.decode_frames")
    for expected in frames:
        frame = video.read_frame(expected.index)
        assert frame.time_s == expected.time_s and (frame.image == expected.image).all()
    for index in (-1, len(frames)):
        with pytest.raises(InputError, match=f"no frame {index}"):
            video.read_frame(index)
