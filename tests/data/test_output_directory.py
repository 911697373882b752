import csv

import pytest

from coinkeras.common.storage.atomic_write import LOCK_FILE_NAME
from coinkeras.data.output_directory import JOURNAL_FILE, JOURNAL_HEADER, OutputDirectory
from coinkeras.errors import InputError


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("[!.]*"))


def test_second_run_removes_only_journaled_files_on_entry(tmp_path):
    with OutputDirectory(tmp_path, ["*.json"]) as output:
        output.get_subdirectory("a/b").write_json("line\nbreak.json", {})
        output.write_bytes("kept/old.bin", b"")
    (tmp_path / "kept/unrelated.txt").touch()
    second_run = OutputDirectory(tmp_path, ["*.json"])
    assert len(list_files(tmp_path)) == 6
    with second_run, pytest.raises(InputError, match="not written by coinkeras"):
        second_run.write_bytes("kept/unrelated.txt", b"result")
    assert list_files(tmp_path) == ["kept", "kept/unrelated.txt"]


def test_interrupted_write_leaves_no_file(tmp_path):
    with (
        OutputDirectory(tmp_path, []) as output,
        pytest.raises(KeyboardInterrupt),
        output.write_through_temporary("a") as path,
    ):
        path.write_text("partial")
        raise KeyboardInterrupt
    assert {path.name for path in tmp_path.iterdir()} - {LOCK_FILE_NAME} == {JOURNAL_FILE}


def test_active_run_locks_the_directory(tmp_path):
    with OutputDirectory(tmp_path, []) as output:
        output.write_bytes("a", b"")
        with (
            pytest.raises(InputError, match="Another run is writing"),
            OutputDirectory(tmp_path, []),
        ):
            pass
    assert list_files(tmp_path) == ["a"]


def test_previous_result_image_is_rejected_as_input(tmp_path):
    with OutputDirectory(tmp_path, [], [tmp_path]) as output:
        output.write_bytes("track.csv", b"")
    with OutputDirectory(tmp_path, [], [tmp_path]) as output:
        output.write_bytes("timeline.png", b"")
    with pytest.raises(InputError, match=r"timeline\.png is an input"):
        OutputDirectory(tmp_path, [], [tmp_path])


def test_an_edited_result_is_kept_until_it_is_moved(tmp_path):
    with OutputDirectory(tmp_path, []) as output:
        output.get_subdirectory("masks").write_bytes("a.png", b"result")
    (tmp_path / "masks/a.png").write_bytes(b"edited")
    with pytest.raises(InputError, match=r"a\.png was changed"):
        OutputDirectory(tmp_path, [])
    (tmp_path / "masks/a.png").rename(tmp_path / "mine.png")
    with OutputDirectory(tmp_path, []):
        assert list_files(tmp_path) == ["mine.png"]


def test_edited_or_truncated_journal_deletes_no_unrelated_file(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("unrelated", "out/unrelated"):
        (tmp_path / name).touch()
    lines = [JOURNAL_HEADER, '"../unrelated"', f'"{tmp_path}/unrelated"', '"unrelated']
    (tmp_path / "out" / JOURNAL_FILE).write_text("\n".join(lines))
    with OutputDirectory(tmp_path / "out", []):
        assert list_files(tmp_path) == ["out", "out/unrelated", "unrelated"]


def test_table_escapes_strings_but_not_numbers(tmp_path):
    convertible_cells = ["=1+1", "+a", "-2", "@x", "\tx", "007", "1/2", "TRUE", "Sept2", "mar-1"]
    with OutputDirectory(tmp_path, []) as output, output.open_table("t.csv", ["name"]) as add_row:
        add_row([*convertible_cells, "marble", 'Münze, "alt"', -2.5, None])
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        row = list(csv.reader(file))[1]
    assert row == [
        *(f"'{name}" for name in convertible_cells),
        "marble",
        'Münze, "alt"',
        "-2.5",
        "",
    ]
