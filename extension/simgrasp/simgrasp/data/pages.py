"""Reports: pages of one file, with their pictures inside."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from simgrasp import __version__, library
from simgrasp.data.atomic import write_atomically


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fills one of our templates. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(library.BUILT_IN), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = "{:.1%}".format
    write_atomically(path, environment.get_template(template).render(version=__version__, **values))


def embedded(kind: str, content: bytes) -> str:
    """Returns an image as a `src`."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def plotted(figure: Figure) -> str:
    """Returns a figure as a `src`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Creator": None, "Date": None})
    return embedded("svg+xml", buffer.getvalue())
