"""What the HTML reports share: filling in a template, and embedding a figure."""

import base64
from importlib import resources
from typing import Any

import jinja2

import cesaro
from cesaro._util import text
from cesaro.plots import style


def fill_template(name: str, /, **values: Any) -> str:
    """A template of this package, with values escaped. Its filter ``label`` is for users' text."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["label"] = text.terminal
    template = resources.files("cesaro.report").joinpath(name).read_text("utf-8")
    return environment.from_string(template).render(version=cesaro.__version__, **values)


def data_url(drawing: Any) -> str:
    """A figure as a data URL. Inside ``img``, an SVG file can run and fetch nothing."""
    return "data:image/svg+xml;base64," + base64.b64encode(style.render(drawing, "svg")).decode()
