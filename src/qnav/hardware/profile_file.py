"""Adds what was measured to a user's robot profile, and keeps the rest of the file as they wrote it."""

from pathlib import Path
from typing import Any

import tomlkit

from qnav.common.files import OutputFolder, output_file
from qnav.common.schema import read_text
from qnav.common.shipped import locate, shipped

DEFAULT_PROFILE = Path("robot.toml")


def profile_to_start_from(robot: str | Path | None) -> Path:
    """The one named, or else robot.toml if it is there, or else the kit."""
    return locate("robot", robot or (DEFAULT_PROFILE if DEFAULT_PROFILE.is_file() else "kit"))


def place_to_save(source: Path, out: str | Path | None) -> Path:
    """A user's own profile is updated where it is, and a shipped one copied. A bad place is refused now."""
    is_shipped = any(map(source.samefile, shipped("robot").values()))
    target = output_file(out or (DEFAULT_PROFILE if is_shipped else source))
    OutputFolder(target.parent).made()
    return target


def save_profile(source: Path, changes: dict[str, Any], target: Path) -> None:
    """A change of None removes its key. Give it a path from `OutputFolder`, which makes the write atomic."""
    document = tomlkit.parse(read_text(source))
    for key, value in changes.items():
        if value is None:
            document.pop(key, None)
        elif isinstance(section := document.get(key), dict) and key not in ("motors", "marker"):
            section.update(value)  # key by key, so that its comments stay
        else:
            document[key] = value
    target.write_text(tomlkit.dumps(document), encoding="utf-8")
