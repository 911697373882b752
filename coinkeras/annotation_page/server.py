"""Serves the page on loopback, to its own origin only."""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Thread

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from coinkeras.annotation_page.error_messages import describe_exception
from coinkeras.annotation_page.project import Project
from coinkeras.annotation_page.request import AnnotateRequest
from coinkeras.annotation_page.routes import PROJECT_KEY, routes
from coinkeras.errors import InputError

HOST = "127.0.0.1"
MAX_BODY_BYTES = 8_000_000
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",  # The next server on this port may have another video.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _RequestHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Print nothing, since the page polls."""


@contextmanager
def open_server(options: AnnotateRequest) -> Iterator[BaseWSGIServer]:
    """Validate the inputs, bind the port, and start to load the model in the background.

    Args:
        options: The command's options.

    Yields:
        The server, whose `serve_forever` the caller runs. Leaving the block stops a running job.
    """
    project = Project(options)
    try:
        listener = socket.create_server((HOST, options.port))
    except OSError as error:
        raise InputError(
            f"port={options.port} cannot be used: {os.strerror(error.errno or 0)}. "
            "Choose another, or remove the option."
        ) from error
    with listener:  # Werkzeug would exit the process if it could not bind the port itself.
        server = make_server(
            HOST,
            listener.getsockname()[1],
            create_app(project),
            threaded=True,
            request_handler=_RequestHandler,
            fd=listener.fileno(),
        )
    Thread(target=project.segmenter.load_model, name="load-model", daemon=True).start()
    with closing(project.runner), server:
        yield server


def create_app(project: Project) -> Flask:
    """Create the WSGI application.

    Args:
        project: What it serves.

    Returns:
        The application. It reports each error as {"error": MESSAGE}.
    """
    app = Flask(__name__)
    app.config[PROJECT_KEY] = project
    # Any port is accepted, so that the page also works through `ssh -L`.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=MAX_BODY_BYTES)
    app.register_blueprint(routes)
    app.before_request(_refuse_other_origins)
    app.after_request(_add_response_headers)
    app.register_error_handler(Exception, _format_error)
    return app


def _refuse_other_origins() -> None:
    own_origin = f"{request.scheme}://{request.host}"
    # Browsers send no Origin for an image or a link, but they do send Sec-Fetch-Site.
    is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if request.origin not in (None, own_origin) or (is_cross_site and request.path != "/"):
        abort(403, "Requests from other sites are refused.")


def _add_response_headers(response: Response) -> Response:
    response.headers.update(_RESPONSE_HEADERS)
    return response


def _format_error(error: Exception) -> tuple[dict[str, str | None], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    return {"error": describe_exception(error)}, 400 if isinstance(error, InputError) else 500
