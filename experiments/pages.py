"""What the HTML reports share: templates that escape all text, and pictures inside the page."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pdseg.experiments"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["startswith"] = str.startswith


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def picture_uri(pixels: NDArray[np.uint8]) -> str:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=3)
    return png_uri(content.getvalue())


def png_uri(content: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(content).decode()
