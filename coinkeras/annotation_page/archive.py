"""Packs results into a ZIP file. Labels are converted from the masks, without tracking again."""

from collections.abc import Iterator
from typing import IO
from zipfile import ZipFile

from coinkeras.annotation_page.result_reader import ResultReader
from coinkeras.common.storage.scratch_directory import create_scratch_directory
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from coinkeras.jobs.label_writer import (
    Instance,
    LabeledImage,
    list_label_patterns,
    open_label_writer,
)


def write_results_archive(file: IO[bytes], results: ResultReader) -> None:
    """Write the files of the track job.

    Args:
        file: Receives the ZIP file.
        results: The results of a run that has ended.
    """
    with ZipFile(file, "w") as archive:
        for name in results.iterate_file_names():
            archive.write(results.root / name, name)


def write_labels_archive(
    file: IO[bytes], results: ResultReader, video: Video, label_format: str
) -> None:
    """Write the files that the track job writes for `formats=[label_format]`.

    Args:
        file: Receives the ZIP file.
        results: The results of a run that has ended.
        video: The tracked video.
        label_format: "coco" or "yolo".
    """
    names = results.read_summary()["objects"]
    patterns = list_label_patterns([label_format], is_video=True)
    with create_scratch_directory(results.root, ".coinkeras-labels-") as directory:
        with (
            OutputDirectory(directory, patterns) as output,
            open_label_writer(output, [label_format], names) as write_labels,
        ):
            for item in _iterate_labeled_images(results, video, names):
                write_labels(item)
        paths = (x for pattern in patterns for x in sorted(directory.glob(pattern)))
        with ZipFile(file, "w") as archive:
            for path in paths:
                archive.write(path, path.relative_to(directory))


def _iterate_labeled_images(
    results: ResultReader, video: Video, names: list[str]
) -> Iterator[LabeledImage]:
    # After a stopped run, the objects' tracks may cover different frames.
    tracks = {name: results.iterate_rows(name) for name in names}
    rows = {name: row for name, track in tracks.items() if (row := next(track, None))}
    for frame in video.frames(min((int(row["frame"]) for row in rows.values()), default=0)):
        if not rows:
            return
        instances = []
        for name, row in [(k, row) for k, row in rows.items() if int(row["frame"]) == frame.index]:
            if row["side"]:
                instances.append(_read_instance(results, name, row, names.index(name)))
            if next_row := next(tracks[name], None):
                rows[name] = next_row
            else:
                del rows[name]
        yield LabeledImage.from_frame("", frame, instances)


def _read_instance(
    results: ResultReader, name: str, row: dict[str, str], track_id: int
) -> Instance:
    if (mask := results.read_mask(name, int(row["frame"]))) is None:
        raise InputError(f"The mask of {name!r} on frame {row['frame']} is missing. Track again.")
    x, y, w, h = (int(float(row[column])) for column in "xywh")
    attributes = {"side": row["side"], "track_id": track_id}
    cropped_mask = mask[y : y + h, x : x + w]
    return Instance(name, (x, y, w, h), float(row["confidence"]), cropped_mask, attributes)
