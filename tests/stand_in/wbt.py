"""Reads a .wbt file of base nodes into a tree."""

import re
from pathlib import Path

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|#[^\n]*|[{}\[\]]|[^\s,{}\[\]#]+')


class Node(dict):
    """Fields by name. Several numbers in a row, or anything in brackets, make a list."""

    def __init__(self, kind):
        self.kind = kind

    def descendants(self):
        yield self
        for value in self.values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Node):
                    yield from item.descendants()


def read_world(path):
    tokens = [token for token in _TOKEN.findall(Path(path).read_text(encoding="utf-8")) if token[0] != "#"][
        ::-1
    ]

    def value():
        token = tokens.pop()
        if token == "[":
            items = []
            while tokens[-1] != "]":
                items.append(value())
            tokens.pop()
            return items
        if token[0] == '"':
            return re.sub(r'\\([\\"])', r"\1", token[1:-1])
        if token in ("TRUE", "FALSE"):
            return token == "TRUE"
        return node(token) if token[0].isalpha() else float(token)

    def node(kind):
        found = Node(kind)
        assert tokens.pop() == "{", kind
        while (name := tokens.pop()) != "}":
            values = [value()]
            while tokens[-1][0] in "+-.0123456789":
                values.append(value())
            found[name] = values if len(values) > 1 else values[0]
        return found

    nodes = []
    while tokens:
        nodes.append(value())
    return nodes
