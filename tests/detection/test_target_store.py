"""The file of saved targets, without a model."""

import io

import numpy as np
import pytest
from PIL import Image

from coinkeras.common.storage.tensor_file import read_tensors, write_tensors
from coinkeras.detection.target_store import (
    EncodedTarget,
    SavedTargets,
    compress_view,
    decompress_view,
    read_targets,
    write_targets,
)
from coinkeras.errors import InputError


def sample_view(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 4), dtype=np.uint8)


def build_target(view_count, has_views=True):
    views = tuple(compress_view(sample_view(4, 4 + index)) for index in range(view_count))
    encodings = {"pooled": np.arange(view_count, dtype=np.float32)[:, None]}
    return EncodedTarget(encodings, views if has_views else ())


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "targets.safetensors"
    write_targets(path, SavedTargets({"b/é": build_target(12), "a": build_target(1, False)}, "id"))
    return path


def test_round_trip_preserves_the_order_of_targets_and_views(path):
    targets, fingerprint = read_targets(path)
    assert (list(targets), fingerprint) == (["b/é", "a"], "id")
    assert targets["b/é"].compressed_views == build_target(12).compressed_views
    np.testing.assert_equal(targets["b/é"].encodings, build_target(12).encodings)
    assert (targets["a"].view_count, targets["a"].compressed_views) == (1, ())


def test_compression_is_lossless_except_for_the_color_of_transparent_pixels():
    view = sample_view(384, 384)
    expected = np.where(view[..., 3:] == 0, 0, view)
    assert (expected != view).any()
    np.testing.assert_array_equal(decompress_view(compress_view(view), "file"), expected)


@pytest.mark.parametrize(
    ("size", "expected_size"),
    [((768, 768), (384, 384)), ((1536, 384), (768, 192)), ((4, 40960), (1, 2048))],
)
def test_large_view_is_downscaled_to_the_limits(size, expected_size):
    content = compress_view(sample_view(*size))
    assert decompress_view(content, "file").shape == (*expected_size, 4)
    assert len(content) < 650_000


def test_invalid_views_are_rejected():
    Image.new("RGBA", (2049, 4)).save(oversized := io.BytesIO(), "PNG")
    Image.new("L", (4, 4)).save(grayscale := io.BytesIO(), "PNG")
    truncated = compress_view(sample_view(40, 40))[:-200]
    for content in (b"", truncated, oversized.getvalue(), grayscale.getvalue()):
        with pytest.raises(InputError, match="file has a damaged view"):
            decompress_view(content, "file")


@pytest.mark.parametrize(
    ("changed_notes", "message"),
    [
        ({"format": "coinkeras targets 4"}, "no targets that this version reads"),
        ({"names": ["a"]}, "damaged"),
        ({"names": ["a", "b", "c"]}, "Add at least one view"),
    ],
)
def test_inconsistent_notes_are_rejected(path, changed_notes, message):
    tensors, notes = read_tensors(path)
    write_tensors(path, tensors, notes | changed_notes)
    with pytest.raises(InputError, match=message):
        read_targets(path)


def test_truncated_file_is_rejected(path):
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        read_targets(path)
