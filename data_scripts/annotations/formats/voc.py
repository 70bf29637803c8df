"""Pascal VOC's XML, one file an image. Coordinates are taken as they are written."""

from xml.etree import ElementTree

from pdseg.data_scripts.annotations.base import Document, Format, Shape, Sheet, from_xy

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def _read(document: Document) -> list[Sheet]:
    root = ElementTree.fromstring(document.path.read_bytes().lstrip())
    if root.tag.rpartition("}")[2] != "annotation":
        raise document.refuse("is not Pascal VOC: it does not start with <annotation>")
    shapes = []
    for number, each in enumerate(root.findall("{*}object"), 1):
        sides = [each.findtext(f"{{*}}bndbox/{{*}}{side}", "").strip() for side in _SIDES]
        if not all(sides):
            raise document.refuse(f"object {number} lacks some of {', '.join(_SIDES)}")
        corners = from_xy([side.replace(",", ".") for side in sides])
        shapes.append(Shape("box", [corners], each.findtext("{*}name", ""), f"object {number}"))
    size = [root.findtext(f"{{*}}size/{{*}}{side}", "").strip() for side in ("height", "width")]
    image = root.findtext("{*}filename")
    return [Sheet(lambda stack: shapes, image, tuple(int(float(side or 0)) for side in size))]


FORMAT = Format("Pascal VOC", (".xml",), _read)
