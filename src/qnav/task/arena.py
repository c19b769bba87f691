"""The arena file: a walled rectangle with a start box and a goal circle."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from qnav.common.schema import NamedRecord, NonNegative, Number, Positive, Record, metres
from qnav.common.shipped import locate

MAX_SIDE_M = 25.0
MAX_WALLS = 2_000
MAX_STEPS = 20_000

Coordinate = Annotated[Number, metres(MAX_SIDE_M)]
Length = Annotated[Positive, metres(MAX_SIDE_M)]
Extent = Annotated[NonNegative, metres(MAX_SIDE_M)]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it is a number of actions, such as 250")
    return value


class Box(Record):
    """A rectangle along the axes."""

    center: tuple[Coordinate, Coordinate]
    size: tuple[Extent, Extent]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right, top."""
        (x, y), (width, height) = self.center, self.size
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2


class Wall(Box):
    """A box that the robot sees and cannot pass."""

    size: tuple[Length, Length]


class Goal(Record):
    """The circle that the robot's centre must reach."""

    center: tuple[Coordinate, Coordinate]
    radius: Length


class Arena(NamedRecord):
    """In metres, with the origin at the centre. Its goal is the one that trials have by default."""

    kind = "arena"

    size: tuple[Length, Length]
    walls: tuple[Wall, ...] = ()
    start: Box
    goal: Goal
    wall_height: Annotated[Positive, metres(3.0)] = 0.10
    max_steps: Annotated[int, Field(ge=1, le=MAX_STEPS), BeforeValidator(_not_a_flag)] | None = None

    @property
    def rim(self) -> Box:
        return Box(center=(0.0, 0.0), size=self.size)

    @field_validator("walls", mode="before")
    @classmethod
    def _few_enough(cls, walls: Any) -> Any:
        if isinstance(walls, list | tuple) and len(walls) > MAX_WALLS:
            raise ValueError(f"{len(walls):,} walls are over the limit of {MAX_WALLS:,}; join or drop some")
        return walls

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        width, height = self.size
        parts = {f"wall #{number}": (wall.center, wall.size) for number, wall in enumerate(self.walls, 1)}
        parts["the start"] = self.start.center, self.start.size
        parts["the goal"] = self.goal.center, (self.goal.radius, self.goal.radius)
        for part, ((x, y), (part_width, part_height)) in parts.items():
            if abs(x) > width / 2 or abs(y) > height / 2:
                raise ValueError(
                    f"{part} has its centre at [{x:g}, {y:g}], outside the {width:g} x {height:g} m arena. "
                    "Measure from the arena's centre, in metres and not centimetres"
                )
            # A wall may overlap the rim a little.
            if part_width > 1.25 * width or part_height > 1.25 * height:
                raise ValueError(
                    f"{part} is larger than the {width:g} x {height:g} m arena, so its size looks like "
                    "centimetres. Write it in metres"
                )
        return self


def load_arena(arena: Arena | str | Path) -> Arena:
    """Read a shipped arena by name, or a .toml file."""
    return arena if isinstance(arena, Arena) else Arena.read_toml(locate("arena", arena))
