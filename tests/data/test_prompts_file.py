import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coinkeras.data.prompts import Prompt
from coinkeras.data.prompts_file import parse_prompts, read_prompts_file, write_prompts_file
from coinkeras.errors import InputError

BOX = {"frame": 0, "box": [1, 2, 3, 4]}
NUMBERS = st.floats(-1e6, 1e6) | st.integers(0, 5000)
POINTS = st.tuples(NUMBERS, NUMBERS)
COMMON_FIELDS = {"frame": st.integers(0, 10**9), "side": st.sampled_from(["obverse", "reverse"])}
REGIONS = (
    {"box": st.tuples(NUMBERS, NUMBERS, NUMBERS, NUMBERS)},
    {"points": st.lists(POINTS, min_size=1, max_size=3), "negative_points": st.lists(POINTS)},
    {"corners": st.tuples(POINTS, POINTS, POINTS, POINTS)},
    {"mask": st.sampled_from(["a.png", "ü/b c.png"]), "object": st.text(max_size=3)},
    {"absent": st.just(True)},
)
ENTRIES = st.one_of(st.fixed_dictionaries(COMMON_FIELDS | region) for region in REGIONS)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda values: st.lists(values, max_size=4) | st.dictionaries(st.text(max_size=4), values),
    max_leaves=8,
)


def parse_objects(objects):
    return parse_prompts({"format": 1, "objects": objects}, Path("base"))


def test_the_documented_file_is_read_with_paths_relative_to_it(tmp_path):
    penny = [
        BOX,
        {"frame": 41, "side": " Reverse", "points": [[3, 2]]},
        {"frame": 9, "absent": True},
    ]
    content = {"format": 1, "objects": {"007": penny, "Münze": [{"frame": 2, "mask": "m/a.png"}]}}
    (tmp_path / "p.json").write_text(json.dumps(content, ensure_ascii=False), "utf-8-sig")
    assert read_prompts_file(tmp_path / "p.json") == {
        "007": [
            Prompt(frame=0, box=(1, 2, 3, 4)),
            Prompt(frame=41, side="reverse", points=((3, 2),)),
            Prompt(frame=9, absent=True),
        ],
        "Münze": [Prompt(frame=2, mask=tmp_path / "m/a.png")],
    }


@given(st.lists(ENTRIES, max_size=4))
def test_a_written_file_is_read_back_unchanged(entries):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "prompts.json")
        objects = parse_prompts({"format": 1, "objects": {"硬币": entries}}, path.parent)
        write_prompts_file(path, objects)
        assert read_prompts_file(path) == objects and directory not in path.read_text("utf-8")


@settings(max_examples=150)
@given(ENTRIES, st.sampled_from(list(Prompt.model_fields)), JSON_VALUES)
def test_any_value_of_any_key_is_accepted_or_gives_one_line(entry, key, value):
    try:
        (prompt,) = parse_objects({"coin": [entry | {key: value}]})["coin"]
    except InputError as error:
        assert str(error).startswith("Prompt 1 of 'coin'") and len(str(error).splitlines()) == 1
    else:
        assert all(
            getattr(prompt, name) for name in ("box", "mask") if name in entry.keys() - {key}
        )


@settings(max_examples=100)
@given(st.text(st.sampled_from("aA.:/\\ \n\0%ü*") | st.characters(), max_size=4))
def test_an_accepted_name_is_one_directory_with_that_name(name):
    try:
        parse_objects({name: [BOX]})
    except InputError:
        assert not name.isalnum() or name.isascii()
        return
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, name).mkdir()
        assert [path.name for path in Path(directory).iterdir()] == [name]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"a": [{"box": [1, 2, 3, 4]}]}, 'its "frame"'),
        ({"a": [BOX, {"frame": 3}]}, "Prompt 2 of 'a' .* Add \"box\""),
        ({"a": [BOX | {"frame": True}]}, 'invalid "frame": true'),
        ({"a": [BOX | {"frame": 1.5}]}, 'invalid "frame": 1.5'),
        ({"a": [BOX | {"box": [1, 2, 3]}]}, r"Give \[x, y, width, height\]"),
        ({"a": [BOX | {"side": "heads"}]}, '"obverse" or "reverse"'),
        ({"a": [BOX | {"absent": True}]}, '"absent" takes a "frame" only'),
        ({"a": [BOX | {"mask": "m.png"}]}, "Keep one"),
        ({"a": [{"frame": 0, "bbox": [1, 2, 3, 4]}]}, "Did you mean box"),
        ({"a": BOX}, "needs a list of prompts"),
        ([BOX], "The top level"),
        ({"../a": [BOX]}, "not valid as a directory name"),
        ({"nul": [BOX]}, "not valid as a directory name"),
        ({"ü" * 128: [BOX]}, "over 255 bytes"),
        ({"Coin": [BOX], "coin": [BOX]}, "would share a directory"),
        ({str(index): [BOX] for index in range(65)}, "at most 64"),
    ],
)
def test_an_invalid_file_error_names_the_cause(objects, message):
    with pytest.raises(InputError, match=message):
        parse_objects(objects)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2, "objects": {}}', "format 1 only"),
        ('{"format": 1, "objects": {"a": [], "a": []}}', "'a' occurs twice"),
        ('{"format": 1, "objects": {"a": [{"frame": 0, "box": [NaN, 1, 2, 3]}]}}', '"box"'),
    ],
)
def test_content_that_would_be_misread_is_rejected(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_prompts_file(tmp_path / "p.json")
