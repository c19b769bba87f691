"""An arena and a robot together, checked to make sense."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import shapely
from numpy.typing import NDArray

from qnav.common.choices import Conditions, Start
from qnav.common.errors import QnavError, check_choice
from qnav.task.arena import MAX_STEPS, Arena, Goal, load_arena
from qnav.task.free_space import (
    free_space,
    goal_shape,
    space_joined_to_goal,
    start_shape,
    triangles_of,
    triangles_outside,
    wall_shapes,
    widest_passage,
)
from qnav.task.robot import Robot, load_robot
from qnav.task.state import Floats
from qnav.task.trial import Trial, TrialDistribution, mix_trials

ANYWHERE_CLEARANCE = 0.03  # metres between the body and the walls


@dataclass(frozen=True)
class Task:
    """Making one refuses a start that touches a wall and a goal that this robot cannot reach."""

    arena: Arena
    robot: Robot
    with_margin: bool = False  # as in training; scoring uses the bare radius
    start_clearance: float = ANYWHERE_CLEARANCE

    @classmethod
    def load(
        cls, arena: Arena | str | Path, robot: Robot | str | Path | None = None, with_margin: bool = False
    ) -> Self:
        return cls(load_arena(arena), load_robot(robot), with_margin)

    def __post_init__(self) -> None:
        problem = self._start_problem() or self._route_problem()
        if problem:
            raise self.refusal(problem)

    def refusal(self, problem: str) -> QnavError:
        return QnavError(f"Arena '{self.arena.label}' with robot '{self.robot.label}': {problem}")

    @property
    def radius(self) -> float:
        return self.robot.radius + (self.robot.margin if self.with_margin else 0.0)

    @property
    def margin_words(self) -> str:
        """To follow a size in a message."""
        return f" with its margin of {self.robot.margin:g} m" if self.radius > self.robot.radius else ""

    @property
    def usual_max_steps(self) -> int:
        scaled = 150 * sum(self.arena.size) / 2.4 * 0.0475 / self.robot.step
        return max(150, math.floor(scaled + 0.5))

    @cached_property
    def max_steps(self) -> int:
        return self.arena.max_steps or self.usual_max_steps

    def narrow_way(self, guided: bool) -> list[str]:
        """The words for it, if every way to the goal is too narrow for this kind of steering."""
        width = 2 * self.radius
        roomy = width + (1 if guided else 2) * self.robot.step
        if (passage := widest_passage(self.arena, roomy)) >= roomy - 0.005:
            return []
        return [
            f"The widest way through is {passage:.2f} m, for a robot {width:g} m wide{self.margin_words}, "
            f"and steps of {self.robot.step:g} m. Widen the gaps to {roomy:.2f} m, or shorten the step."
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "arena": self.arena.model_dump(mode="json", exclude_none=True),
            "robot": self.robot.model_dump(),
        }

    def guided_max_steps(self, metres: Any) -> Any:
        """The step limit of a guided trial whose shortest path is this long, or of each of an array."""
        return np.clip(
            60 + np.floor(4 * np.nan_to_num(metres) / self.robot.step), self.max_steps, MAX_STEPS
        ).astype(int)

    def trials(
        self, starts: Mapping[Start, float], conditions: Mapping[Conditions, float], goal: Goal | None = None
    ) -> TrialDistribution:
        """Kinds of start and conditions, mixed by their weights. A `goal` must be joined to the start box."""
        return mix_trials(
            [(self._start_triangles(start, goal), weight) for start, weight in starts.items() if weight],
            [(self.robot.noise_in(name), weight) for name, weight in conditions.items()],
            goal or self.arena.goal,
            self.max_steps,
        )

    @property
    def has_room_anywhere(self) -> bool:
        return len(self._anywhere) > 0

    def _start_triangles(self, start: Start, goal: Goal | None) -> Floats:
        check_choice("start", start, get_args(Start))
        if start == "zone":
            if goal and start_shape(self.arena).intersects(goal_shape(goal)):
                raise self.refusal("the start box overlaps the goal. Choose another goal, or start anywhere.")
            left, bottom, right, top = self.arena.start.bounds
            return np.array(
                [[(left, bottom), (x, y), (right, top)] for x, y in ((right, bottom), (left, top))]
            )
        if not len(
            triangles := triangles_outside(self.open_floor, goal_shape(goal)) if goal else self._anywhere
        ):
            raise QnavError(
                f"No place in '{self.arena.label}' leaves this robot {self.start_clearance} m clear of the "
                "walls. Use the start 'zone'."
            )
        return triangles

    @cached_property
    def _joined_to_goal(self) -> shapely.Geometry:
        return space_joined_to_goal(self.arena, self.radius)

    @cached_property
    def _anywhere(self) -> Floats:
        clear = free_space(self.arena, self.radius + self.start_clearance)
        parts = shapely.get_parts(clear - goal_shape(self.arena.goal))
        joined = shapely.intersects(self._joined_to_goal, shapely.point_on_surface(parts))
        return triangles_of(shapely.multipolygons(parts[joined]))

    @cached_property
    def open_floor(self) -> Floats:
        """Triangles over the places that are well clear of the walls, and joined to the start box."""
        area = self._open_areas[shapely.distance(self._open_areas, start_shape(self.arena)).argmin()]
        parts = shapely.get_parts(free_space(self.arena, self.radius + self.start_clearance))
        return triangles_of(
            shapely.multipolygons(parts[shapely.intersects(area, shapely.point_on_surface(parts))])
        )

    @cached_property
    def _open_areas(self) -> NDArray[Any]:
        return np.asarray(shapely.get_parts(free_space(self.arena, self.radius)))

    def trial_problem(self, trial: Trial) -> str | None:
        """Why a trial with a start or a goal of its own cannot be run here, if it cannot."""
        start, goal = trial.scenario.start[:2], trial.goal
        here, there = (f"({x:g}, {y:g})" for x, y in (start, goal))
        areas = self._open_areas[shapely.intersects_xy(self._open_areas, *start)]
        if not len(areas):
            return f"at {here} the robot is in a wall or outside the arena. Choose another pose."
        if math.dist(start, goal) <= trial.goal_radius:
            return f"the start {here} is inside the goal {there}. Move them apart."
        outside = (np.abs(goal) > np.divide(self.arena.size, 2)).any()
        if outside or areas[0].distance(shapely.Point(goal)) >= trial.goal_radius:
            return f"the robot cannot reach the goal {there} from {here}. Choose a place in the open."
        return None

    def _start_problem(self) -> str | None:
        arena, start = self.arena, start_shape(self.arena)
        left, bottom, right, top = arena.start.bounds
        gaps = {"the rim": min(arena.size[0] / 2 - max(-left, right), arena.size[1] / 2 - max(-bottom, top))}
        if arena.walls:
            distances = shapely.distance(start, wall_shapes(arena))
            index = int(distances.argmin())
            gaps[f"wall #{index + 1} (centre {list(arena.walls[index].middle)})"] = distances[index]
        wall, gap = min(gaps.items(), key=lambda item: item[1])
        if gap <= 0:
            return f"the start box lies inside or across {wall}. Move the start or the wall."
        if gap < self.radius - 1e-9:
            return (
                f"the start box is {gap:.3f} m from {wall}, so a robot of radius {self.radius:g} m"
                f"{self.margin_words} could start inside the wall. "
                "Move or shrink the start box, or use a smaller robot."
            )
        if start.intersects(goal_shape(arena.goal)):
            return "the start box overlaps the goal. Move them apart, and check that sizes are in metres."
        return None

    def _route_problem(self) -> str | None:
        if self.max_steps > MAX_STEPS:
            return (
                f"a trial could take {self.max_steps:,} actions, over the limit of {MAX_STEPS:,}. "
                "Use a longer step, or set max_steps in the arena."
            )
        if self._joined_to_goal.intersects(start_shape(self.arena)):
            return None
        if self._joined_to_goal.is_empty:
            return (
                "the robot cannot reach the goal, which lies inside a wall or too close to one for a radius "
                f"of {self.radius:g} m{self.margin_words}. Move the goal or make it larger."
            )
        passage = widest_passage(self.arena, 2 * self.radius)
        if passage < 0.005:
            return "the robot cannot reach the goal: walls shut it off from the start. Open a gap."
        return (
            f"the robot cannot reach the goal: it is {2 * self.radius:g} m wide{self.margin_words}, and the "
            f"widest way through is {passage:.2f} m. Widen the gaps, or use a smaller robot."
        )
