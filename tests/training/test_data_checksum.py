import shutil

import pytest

from coinkeras.training.data_checksum import compute_data_checksum


@pytest.fixture
def root(tmp_path):
    for name in ("set/images/a.jpg", "set/images/b.jpg", "linked/a.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "set/masks").symlink_to(tmp_path / "linked")
    return tmp_path / "set"


@pytest.mark.parametrize(
    "change_data",
    [
        lambda root: (root / "images/a.jpg").write_text("set/images/A.jpg"),
        lambda root: (root / "images/a.jpg").rename(root / "images/aa.jpg"),
        lambda root: (root / "images/b.jpg").unlink(),
        lambda root: (root / "masks/a.png").write_text(""),
        lambda root: (root / "masks/b.json").touch(),
    ],
)
def test_any_change_of_the_data_changes_the_checksum(root, change_data):
    checksum = compute_data_checksum(root, [root])
    change_data(root)
    assert compute_data_checksum(root, [root]) != checksum


def test_the_location_and_files_that_are_not_data_have_no_effect(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    names = ".DS_Store train.log run/config.json run/record.json out/.coinkeras-files out/0.png"
    for name in names.split():
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).touch()
    (copy / "images/cycle").symlink_to(copy)
    assert compute_data_checksum(copy, [copy]) == compute_data_checksum(root, [root])
