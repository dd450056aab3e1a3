"""The page's own files, and the build of Chart.js that the chartkick package carries."""

from importlib.resources import files
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.utils import send_file

_OWN = Path(__file__).with_name("static")
_FILES = {
    "page.css": (_OWN / "page.css", "text/css"),
    "page.js": (_OWN / "page.js", "text/javascript"),
    "icon.svg": (_OWN / "icon.svg", "image/svg+xml"),
    "chart.js": (Path(str(files("chartkick")), "django/static/chartkick/Chart.bundle.js"), "text/javascript"),
}


def view(request: Request, name: str) -> Response:
    if name not in _FILES:
        return Response("Not Found\n", 404)
    path, mimetype = _FILES[name]
    return send_file(path, request.environ, mimetype)
