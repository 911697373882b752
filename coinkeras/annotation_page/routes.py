"""The HTTP interface between the page and its `Project`."""

import tempfile
from typing import Any

from flask import Blueprint, Response, abort, current_app, request, send_file
from pydantic import ValidationError

from coinkeras.annotation_page.archive import write_labels_archive, write_results_archive
from coinkeras.annotation_page.project import Project
from coinkeras.annotation_page.prompt_store import PromptDocument
from coinkeras.errors import InputError
from coinkeras.jobs.label_writer import encode_jpeg

PROJECT_KEY = "PROJECT"
routes = Blueprint("routes", __name__)


def _get_project() -> Project:
    return current_app.config[PROJECT_KEY]


def _require_idle_tracker() -> None:
    if _get_project().runner.status.is_running:
        abort(409, "Tracking is in progress. Stop it, or wait until it ends.")


@routes.get("/")
def _send_page() -> Response:
    return current_app.send_static_file("index.html")


@routes.get("/api/video")
def _get_video() -> dict[str, Any]:
    return _get_project().describe_video()


@routes.get("/api/status")
def _get_status() -> dict[str, Any]:
    return _get_project().describe_status()


@routes.get("/api/prompts")
def _get_prompts() -> dict[str, Any]:
    return _get_project().prompts.read_document().model_dump()


@routes.put("/api/prompts")
def _put_prompts() -> dict[str, Any]:
    _require_idle_tracker()
    try:
        document = PromptDocument.model_validate(request.get_json())
    except ValidationError:
        abort(400, 'The body needs "revision" and "objects", as GET returns them.')
    return _get_project().prompts.write_document(document).model_dump()


@routes.get("/api/frames/<int:index>/image")
def _get_frame_image(index: int) -> Response:
    """With ?preview, an earlier frame is sent if that is much quicker. Headers identify it."""
    frames = _get_project().frames
    frame = frames.read_frame(
        frames.find_preview_index(index) if "preview" in request.args else index
    )
    headers = {"Frame-Index": str(frame.index), "Frame-Time": str(frame.time_s)}
    return Response(encode_jpeg(frame.image), mimetype="image/jpeg", headers=headers)


@routes.get("/api/frames/<int:index>/results")
def _get_frame_results(index: int) -> list[dict[str, Any]]:
    return _get_project().describe_results(index)


@routes.get("/api/frames/<int:index>/prompt-masks")
def _get_prompt_masks(index: int) -> list[dict[str, Any]]:
    return _get_project().describe_prompt_masks(index)


@routes.post("/api/frames/<int:index>/features")
def _precompute_features(index: int) -> dict[str, Any]:
    project = _get_project()
    project.segmenter.precompute_features(project.frames.read_frame(index).image)
    return {}


@routes.post("/api/job")
def _start_job() -> dict[str, Any]:
    _get_project().runner.start_job()
    return {}


@routes.delete("/api/job")
def _cancel_job() -> dict[str, Any]:
    _get_project().runner.cancel_job()
    return {}


@routes.get("/api/tracks")
def _get_tracks() -> list[dict[str, Any]]:
    return _get_project().describe_tracks()


@routes.get("/results/<path:name>")
def _send_result(name: str) -> Response:
    return send_file(_get_project().runner.results.find_file(name) or abort(404))


@routes.get("/archives/<any(results, coco, yolo):name>.zip")
def _send_archive(name: str) -> Response:
    _require_idle_tracker()
    project = _get_project()
    results = project.runner.results
    if results.get_summary_time() is None:
        raise InputError("There are no results to download. Track first.")
    file = tempfile.TemporaryFile(dir=results.root)  # noqa: SIM115  The response closes it.
    if name == "results":
        write_results_archive(file, results)
    else:
        write_labels_archive(file, results, project.frames.video, name)
    file.seek(0)
    return send_file(file, as_attachment=True, download_name=f"{name}.zip")
