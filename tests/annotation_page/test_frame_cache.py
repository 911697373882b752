import numpy as np
import pytest

from coinkeras.annotation_page import frame_cache
from coinkeras.annotation_page.frame_cache import FrameCache
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from tests.media import draw_disc_labels, render_labels, write_video

FRAME_COUNT, KEYFRAME_INTERVAL, CAPACITY = 50, 20, 8


def create_cache(path, monkeypatch, x264_options=""):
    images = [render_labels(draw_disc_labels(index)) for index in range(FRAME_COUNT)]
    options = {"x264-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0{x264_options}"}
    monkeypatch.setattr(frame_cache, "MAX_CACHE_BYTES", CAPACITY * images[0].nbytes)
    return FrameCache(Video(write_video(path, images, codec_options=options)))


@pytest.mark.parametrize(
    ("name", "x264_options"), [("a.mp4", ""), ("a.mkv", ":open-gop=1"), ("a.ts", ""), ("a.avi", "")]
)
def test_any_order_gives_the_sequential_frames(tmp_path, monkeypatch, name, x264_options):
    cache = create_cache(tmp_path / name, monkeypatch, x264_options)
    frames = list(cache.video.frames())
    steps = np.random.default_rng(0).choice([1, 1, 1, -1, -1, 3, -10, 17], 80)
    for index in (np.cumsum(steps) % FRAME_COUNT).tolist():
        frame = cache.read_frame(index)
        assert frame.time_s == frames[index].time_s and (frame.image == frames[index].image).all()
        assert len(cache._frames) <= CAPACITY
    with pytest.raises(InputError, match="has no frame 50"):
        cache.read_frame(FRAME_COUNT)
    assert (cache.read_frame(49).image == frames[49].image).all()


def test_steps_rarely_seek_and_a_distant_frame_is_previewed_by_its_keyframe(tmp_path, monkeypatch):
    cache = create_cache(tmp_path / "a.mp4", monkeypatch)
    starts, seek = [], cache.video.seek_lazy_frames
    monkeypatch.setattr(cache.video, "seek_lazy_frames", lambda x: starts.append(x) or seek(x))
    assert [cache.find_preview_index(x) for x in (19, 21, 35)] == [0, 21, 20]
    for index in range(15, 40):
        cache.read_frame(index)
    assert starts == [15] and cache.find_preview_index(35) == 35
    for index in range(39, 19, -1):
        cache.read_frame(index)
    assert starts == [15, 27, 22, 20]
