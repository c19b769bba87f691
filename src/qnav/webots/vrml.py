"""Webots' file syntax. A string that is written can never be anything but text, and reading runs nothing."""

import re
from collections.abc import Iterator

from qnav.common.errors import QnavError

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|#[^\n]*|[{}\[\]]|[^\s,{}\[\]#]+', re.DOTALL)
_NUMBER_STARTS = "+-.0123456789"


class Node:
    """Field values are numbers, booleans, strings, nodes, tuples (vectors) and lists (of any of those)."""

    def __init__(self, kind: str, /, **fields: object) -> None:
        self.kind, self.fields = kind, fields
        self.name = ""  # from DEF, in a file that was read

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


def read_nodes(text: str) -> list[Node]:
    """The top-level nodes of a world. Each field's value is a list, and a USE is the node that it names."""
    tokens = [found for found in _TOKEN.finditer(text) if found[0][0] != "#"][::-1]
    defined: dict[str, Node] = {}

    def take(wanted: str | None = None) -> str:
        token = tokens.pop()
        if wanted and token[0] != wanted:
            line = text.count("\n", 0, token.start()) + 1
            raise QnavError(f"line {line} has {token[0][:30]!r} where '{wanted}' belongs. Correct that line.")
        return token[0]

    def values() -> list[object]:
        """Those of the next item, which is none for NULL or a PROTO's address."""
        match token := take():
            case "[":
                items = []
                while tokens[-1][0] != "]":
                    items += values()
                take()
                return items
            case "NULL" | "IMPORTABLE":
                return []
            case "EXTERNPROTO":
                return values()[:0]
            case "TRUE" | "FALSE":
                return [token == "TRUE"]
            case "USE":
                return [defined.get(name := take()) or Node(f"USE {name}")]
            case "DEF":
                name, found = take(), node(take())
                found.name, defined[name] = name, found
                return [found]
        if token[0] == '"':
            return [token[1:-1]]
        return [float(token) if token[0] in _NUMBER_STARTS else node(token)]

    def node(kind: str) -> Node:
        found = Node(kind)
        take("{")
        while (name := take()) != "}":
            if name != "hidden":
                found.fields[name] = field = values()
                while tokens[-1][0][0] in _NUMBER_STARTS:
                    field += values()
        return found

    nodes: list[object] = []
    try:
        while tokens:
            nodes += values()
    except IndexError:
        raise QnavError("it ends in the middle of a node. Copy it again.") from None
    return [it for it in nodes if isinstance(it, Node)]
