"""The report as one HTML file that needs nothing beside it."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader

from crackline import __version__
from crackline.outputs.digest import SCHEDULE_HEADINGS, Digest, Picture
from crackline.outputs.legend import css
from crackline.results.files import replacing


def _embedded(picture: Picture, side: int) -> str | None:
    found = picture.jpeg(side)
    return found and f"data:image/jpeg;base64,{base64.b64encode(found[0]).decode()}"


def write_page(path: Path, digest: Digest) -> None:
    templates = Environment(
        loader=PackageLoader("crackline.outputs", "assets"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    parts = templates.get_template("report.html").generate(
        digest=digest, embedded=_embedded, css=css, headings=SCHEDULE_HEADINGS, version=__version__
    )
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(parts)
