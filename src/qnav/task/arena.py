"""The arena file: a rectangle with walls, a start box, a goal circle and named places."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from qnav.common.schema import Name, NamedRecord, NonNegative, Positive, Record, metres
from qnav.common.shipped import locate
from qnav.task.shapes import Box, Length, Position, Wall

MAX_WALLS = 2_000
MAX_CORNERS = 20_000  # of all walls together
MAX_STEPS = 20_000
WALL_TOLERANCE = 0.01  # metres


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it is a number of actions, such as 250")
    return value


class Goal(Record):
    """The circle that the robot's centre must reach."""

    center: Position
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
    rim: Annotated[StrictBool, Field(exclude_if=bool)] = True  # if false, the boundary is not seen or felt
    # How far a real wall may stand from its place in the file. The safety filter adds it to its margin.
    tolerance: Annotated[NonNegative, metres(0.1), Field(exclude_if=lambda it: it == WALL_TOLERANCE)] = (
        WALL_TOLERANCE
    )
    places: Annotated[dict[Name, Position], Field(exclude_if=lambda places: not places)] = Field(
        default_factory=dict
    )

    def __hash__(self) -> int:
        return hash((self.name, self.size, self.walls))

    @property
    def boundary(self) -> Box:
        """What the robot must stay within."""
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
        if (corners := sum(wall.corners for wall in self.walls)) > MAX_CORNERS:
            raise ValueError(
                f"the walls have {corners:,} corners, over the limit of {MAX_CORNERS:,}; drop some"
            )
        if taken := self.places.keys() & {"start", "goal", "random"}:
            raise ValueError(f"the name '{min(taken)}' has a meaning of its own. Give that place another")
        parts = {f"wall #{number}": _extent(wall) for number, wall in enumerate(self.walls, 1)}
        parts |= {f"the place '{name}'": (point, (0.0, 0.0)) for name, point in self.places.items()}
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


def _extent(wall: Wall) -> tuple[tuple[float, float], tuple[float, float]]:
    """Its centre, and its size along the axes."""
    if wall.center and wall.size and not wall.angle:
        return wall.center, wall.size
    if wall.center and wall.radius:
        return wall.center, (wall.radius, wall.radius)
    low, high = np.reshape(wall.shape().bounds, (2, 2))
    return tuple(((low + high) / 2).tolist()), tuple((high - low).tolist())


def load_arena(arena: Arena | str | Path) -> Arena:
    """Read a shipped arena by name, or a .toml file."""
    return arena if isinstance(arena, Arena) else Arena.read_toml(locate("arena", arena))
