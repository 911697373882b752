"""`Video.read_frames_backward` against the reversed output of `Video.frames`."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from coinkeras.data import backward_decoder
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from tests.media import write_video

FRAME_COUNT = 48
KEYFRAME_INTERVAL = 6
TEXTURE = np.random.default_rng(0).integers(0, 256, (8, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
# A horizontal pan with a pause, so that some consecutive frames are identical.
OFFSETS = [*range(20), *[20] * 8, *range(21, 41)]
IMAGES = [TEXTURE[:, offset : offset + 96] for offset in OFFSETS]
FRAME_BYTES = IMAGES[0].nbytes
VARIABLE_TIMES_MS = np.random.default_rng(1).integers(5, 200, FRAME_COUNT).cumsum().tolist()
SEEKABLE_FILES = {
    "b_frames.mp4": {},
    "open_gop.mp4": {"codec_options": {"x264-params": "open-gop=1"}},
    "fragmented.mp4": {"frag_duration": "100000"},
    "rotated.mov": {"rotation": 90, "mirror": True},
    "edit_list.mov": {"times_ms": range(-66, 33 * FRAME_COUNT, 33)},
    "variable_rate.mkv": {"times_ms": VARIABLE_TIMES_MS},
    "hevc.mov": {"codec": "libx265"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "h264.ts": {},
    "b_frames.avi": {},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}
OTHER_INPUTS = ["raw.h264", "animation.gif", "frames", "truncated.mkv", "corrupt.mp4"]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("videos")
    for name, options in (SEEKABLE_FILES | {"raw.h264": {}}).items():
        codec_options = {"g": str(KEYFRAME_INTERVAL), "bf": "0" if "mjpeg" in name else "2"}
        codec_options |= options.get("codec_options", {})
        write_video(directory / name, IMAGES, **options | {"codec_options": codec_options})
    images = [Image.fromarray(image) for image in IMAGES]
    images[0].save(directory / "animation.gif", save_all=True, append_images=images[1:])
    (directory / "frames").mkdir()
    for index, image in enumerate(images):
        image.save(directory / "frames" / f"{index}.png")
    content = (directory / "variable_rate.mkv").read_bytes()
    (directory / "truncated.mkv").write_bytes(content[: 2 * len(content) // 3])
    content = (directory / "b_frames.mp4").read_bytes()
    offset = len(content) // 2
    (directory / "corrupt.mp4").write_bytes(
        content[:offset] + bytes(1500) + content[offset + 1500 :]
    )
    return directory


def limit_chunk_length(frame_count):
    return patch.object(backward_decoder, "MAX_CHUNK_BYTES", frame_count * FRAME_BYTES)


def serialize_frames(frames):
    return [
        (frame.index, frame.time_s, frame.image.shape, frame.image.tobytes()) for frame in frames
    ]


@pytest.mark.parametrize("name", [*SEEKABLE_FILES, *OTHER_INPUTS])
@settings(max_examples=8)
@given(
    start=st.integers(0, 20), end=st.none() | st.integers(21, 60), chunk_length=st.integers(0, 15)
)
def test_backward_frames_equal_reversed_forward_frames(
    input_directory, name, start, end, chunk_length
):
    video, reference = Video(input_directory / name), Video(input_directory / name)
    with limit_chunk_length(chunk_length):
        actual = serialize_frames(video.read_frames_backward(start, end))
    assert actual == serialize_frames(reference.frames(start, end))[::-1]
    assert video.warning == reference.warning


@pytest.mark.parametrize("name", SEEKABLE_FILES)
def test_only_the_first_chunks_are_decoded_from_the_start(input_directory, name):
    decode_from_start = backward_decoder._decode_from_start
    with (
        limit_chunk_length(4),
        patch.object(backward_decoder, "_decode_from_start", wraps=decode_from_start) as spy,
    ):
        list(Video(input_directory / name).read_frames_backward())
    assert max(call.args[2][0].index for call in spy.call_args_list) < 2 * KEYFRAME_INTERVAL


def test_memory_is_bounded_by_the_chunk_size(tmp_path, monkeypatch):
    images = [image.repeat(2, 0).repeat(2, 1) for image in IMAGES]
    # Rotated frames are NumPy allocations, which tracemalloc measures.
    video = Video(write_video(tmp_path / "a.mov", images, rotation=90, codec_options={"g": "6"}))
    monkeypatch.setattr(backward_decoder, "MAX_CHUNK_BYTES", 4 * images[0].nbytes)
    tracemalloc.start()
    try:
        assert sum(1 for _ in video.read_frames_backward()) == FRAME_COUNT
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 4 < peak_bytes / images[0].nbytes < 12


@pytest.mark.parametrize("name", ["b_frames.mp4", "frames"])
def test_start_past_the_end_is_rejected(input_directory, name):
    with pytest.raises(InputError, match="no frame 48"):
        next(Video(input_directory / name).read_frames_backward(48))
