"""Writes an arena as the TOML file that people edit."""

import json
import textwrap
from typing import Any

import tomlkit

from qnav.task.arena import Arena


def arena_toml(arena: Arena, comment: str) -> str:
    """With a line for each wall."""
    keys = arena.model_dump(mode="json", exclude_defaults=True)
    document = tomlkit.document()
    for line in textwrap.wrap("".join(filter(str.isprintable, comment)), 108):
        document.add(tomlkit.comment(line))
    walls = keys.pop("walls", [])
    sections: dict[str, Any] = {name: keys.pop(name) for name in ("start", "goal", "places") if name in keys}
    document.update(keys)
    # Numbers need no escaping, and tomlkit takes seconds over thousands of them.
    lines = "".join(f"  {{ {_inline(wall)} }},\n" for wall in walls)
    return f"{document.as_string()}walls = [\n{lines}]\n\n{tomlkit.dumps(sections)}"


def _inline(wall: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in wall.items())
