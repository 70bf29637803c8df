"""What the HTML reports share: templates that escape all text, and pictures inside the page."""

import base64
from typing import Any

import jinja2

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pdseg.experiments"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["startswith"] = str.startswith


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def image_uri(content: bytes, form: str = "png") -> str:
    return f"data:image/{form};base64,{base64.b64encode(content).decode()}"
