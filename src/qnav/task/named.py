"""Arenas and robots, whose names may be those of shipped ones."""

import functools
from typing import ClassVar

from qnav.files import printable
from qnav.shipped import Kind, shipped
from qnav.task.schema import Name, Record


class Named(Record):
    kind: ClassVar[Kind]

    name: Name

    def same_but_for_name(self, other: "Named") -> bool:
        return self.model_dump(exclude={"name"}) == other.model_dump(exclude={"name"})

    @property
    def label(self) -> str:
        """The name to show in results. A shipped name is marked unless this is the shipped thing."""
        name = printable(self.name)
        original = _shipped_original(type(self), name.strip().casefold())
        return f"modified {name}" if original and not self.same_but_for_name(original) else name


@functools.lru_cache(maxsize=64)
def _shipped_original(record: type[Named], name: str) -> Named | None:
    path = shipped(record.kind).get(name)
    return record.read_toml(path) if path else None
