"""Writes Webots' file syntax, in which a string can never be anything but text."""

from collections.abc import Iterator


class Node:
    """Field values are numbers, booleans, strings, nodes, tuples (vectors) and lists (of any of those)."""

    def __init__(self, kind: str, /, **fields: object) -> None:
        self.kind, self.fields = kind, fields

    def lines(self) -> Iterator[str]:
        yield f"{self.kind} {{"
        for name, value in self.fields.items():
            first, *rest = _lines(value)
            yield from _indented([f"{name} {first}", *rest])
        yield "}"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _lines(value: object) -> list[str]:
    match value:
        case Node():
            return list(value.lines())
        case list():
            return ["[", *_indented([line for item in value for line in _lines(item)]), "]"]
        case tuple():
            return [" ".join(_lines(number)[0] for number in value)]
        case bool():
            return [str(value).upper()]
        case int() | float():
            return [f"{round(value, 9) + 0:.9g}"]  # whole numbers lose their point, as integer fields need
        case str():
            printable = "".join(letter if letter.isprintable() else " " for letter in value)
            return ['"' + printable.replace("\\", "\\\\").replace('"', '\\"') + '"']
    raise TypeError(value)


def world_text(nodes: list[Node]) -> str:
    """A file of these top-level nodes."""
    return "\n".join(["#VRML_SIM R2025a utf8", "", *(line for node in nodes for line in node.lines()), ""])


def shape(geometry: Node, colour: tuple[float, float, float], **fields: object) -> Node:
    """A matt shape of one colour."""
    appearance = Node("PBRAppearance", baseColor=colour, roughness=0.8, metalness=0)
    return Node("Shape", appearance=appearance, geometry=geometry, **fields)


def placed(translation: tuple[float, float, float], child: Node, **fields: object) -> Node:
    """A child that is moved, and perhaps turned by `rotation`."""
    return Node("Pose", translation=translation, **fields, children=[child])
