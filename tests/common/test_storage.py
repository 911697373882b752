import errno
import resource
import subprocess
import sys

import pytest

from coinkeras.common.storage.scratch_directory import create_scratch_directory
from coinkeras.data.output_directory import OutputDirectory

KILLED_RUN = """
import os, pathlib, sys
from coinkeras.common.storage.scratch_directory import create_scratch_directory
with create_scratch_directory(pathlib.Path(sys.argv[1]), ".staging-") as directory:
    (directory / "weights").touch()
    os._exit(0)
"""


def test_scratch_directory_of_a_killed_run_is_removed_but_an_active_one_is_not(tmp_path):
    (tmp_path / "1").mkdir()
    subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path], check=True)
    (abandoned_file,) = tmp_path.glob(".staging-*/weights")
    with create_scratch_directory(tmp_path, ".staging-") as active_directory:
        assert not abandoned_file.parent.exists()
        with create_scratch_directory(tmp_path, ".staging-"):
            assert active_directory.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


def test_table_has_only_whole_rows_at_the_file_size_limit(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with OutputDirectory(tmp_path, []) as output, output.open_table("a.csv", ["x"]) as add_row:
        add_row([123456])
        resource.setrlimit(resource.RLIMIT_FSIZE, (12, limits[1]))
        try:
            with pytest.raises(OSError) as raised:
                add_row([789012])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert (tmp_path / "a.csv").read_text() == "x\n123456\n"


def test_long_names_do_not_block_this_run_or_the_next(tmp_path):
    with OutputDirectory(tmp_path, []) as output:
        output.write_bytes("ü" * 127, b"result")
        with pytest.raises(OSError, match="too long"):
            output.write_bytes("a" * 256, b"")
    assert (tmp_path / ("ü" * 127)).read_bytes() == b"result"
    with OutputDirectory(tmp_path, []):
        assert not list(tmp_path.glob("[!.]*"))
