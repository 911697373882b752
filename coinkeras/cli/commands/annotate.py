"""Serve a local web page on which to prompt objects, track them, and correct the results.

coinkeras annotate video=toss.mp4 output=results
"""

from coinkeras.annotation_page.request import AnnotateRequest

Request = AnnotateRequest


def run_command(request: Request) -> None:
    """Print the page's URL, and serve it until an interrupt."""
    from coinkeras.annotation_page.server import open_server

    with open_server(request) as server:
        print(f"Open http://{server.host}:{server.port}/", flush=True)
        print(f"Changes are saved to {request.prompts_path}. Press Ctrl-C to quit.", flush=True)
        server.serve_forever()
