"""The files of the `real` layout, as users type them and spreadsheets save them."""

import json

import pytest

from coinkeras.data.datasets.real_clips import read_real_clip
from coinkeras.data.masks import encode_labels
from coinkeras.errors import InputError
from tests.media import draw_disc_labels

BOX = (8, 12, 25, 25)


def write_prompts(directory, reverse_fields, format_version=1):
    prompts = [{"frame": 0, "box": BOX}, {"frame": 1, "box": BOX} | reverse_fields]
    content = {"format": format_version, "objects": {"disc": prompts}}
    (directory / "prompts.json").write_text(json.dumps(content))


@pytest.fixture
def clip_directory(tmp_path):
    (tmp_path / "masks").mkdir()
    (tmp_path / "masks/00001.png").write_bytes(encode_labels(draw_disc_labels(1)))
    write_prompts(tmp_path, {"side": "reverse"})
    return tmp_path


@pytest.mark.parametrize(
    "content",
    [
        "frame,side,scored\n0,obverse,1\n1,reverse,0",
        "\ufeffFrame ; Side ; SCORED\r\n0;Obverse;TRUE\r\n1; REVERSE ;FALSE\r\n;;\r\n",
        "side\tframe\tscored\tnote\nobverse\t0\t1\ta, b\nreverse\t1\t0\t\n",
        '"frame", "side", "scored"\n0.0, "obverse", 1.0\n1E+00, "reverse", 0.0\n',
    ],
)
def test_equivalent_side_tables_are_read_identically(clip_directory, content):
    (clip_directory / "sides.csv").write_bytes(content.encode())
    clip = read_real_clip(clip_directory)
    assert (clip.sides, clip.side_scored_frames) == ({0: "obverse", 1: "reverse"}, [0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "has no rows"),
        ("0,heads,1", "row 0,heads,1, .* column side"),
        ("0,obverse,2", "column scored"),
        ("0.5,obverse,1", "column frame"),
        ('0,"a\nb",1', r"row 0,a\\nb,1"),
        ("0,obverse,1\n2,obverse,1", "frame 1 is expected"),
    ],
)
def test_invalid_side_table_error_names_the_cause(clip_directory, rows, message):
    (clip_directory / "sides.csv").write_text(f"frame,side,scored\n{rows}")
    with pytest.raises(InputError, match=message):
        read_real_clip(clip_directory)


def test_prompts_accept_any_case_and_quoted_numbers(clip_directory):
    write_prompts(clip_directory, {"side": " Reverse", "frame": "7"}, format_version="1")
    clip = read_real_clip(clip_directory)
    assert clip.prompt_frames == {"obverse": 0, "reverse": 7}
    assert clip.prompt_boxes == {"obverse": BOX, "reverse": BOX}


def test_missing_side_error_names_the_default(clip_directory):
    write_prompts(clip_directory, {})
    with pytest.raises(InputError, match='without "side"'):
        read_real_clip(clip_directory)


def test_two_masks_of_one_frame_are_rejected(clip_directory):
    (clip_directory / "masks/1.png").write_bytes(encode_labels(draw_disc_labels(9)))
    with pytest.raises(InputError, match="both frame 1"):
        read_real_clip(clip_directory)
