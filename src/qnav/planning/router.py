"""Turns the goals that people ask for into checked goals, and plans the routes to them."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely

from qnav.common.errors import QnavError, real_number
from qnav.planning.grid_planner import GridPlanner
from qnav.task.arena import Arena, Goal
from qnav.task.free_space import free_space
from qnav.task.guidance import NO_WAY, Guidance, route_start
from qnav.task.robot import Robot
from qnav.task.shapes import MAX_SIDE_M, Point

Place = str | Sequence[float]  # a name, "X,Y", or (x, y)


def point_of(place: Place, named: dict[str, Point] | None = None) -> Point:
    """In metres."""
    if isinstance(place, str) and named and place in named:
        return named[place]
    try:
        x, y = map(float, place.strip("()[] ").split(",") if isinstance(place, str) else place)
        if math.isfinite(x + y):
            return x, y
    except (TypeError, ValueError):
        pass
    names = f", or name a place: {', '.join(named):.300}" if named else ""
    raise QnavError(f"{place!r:.80} is not a point. Write X,Y in metres, as in -0.4,0.25{names}.")


def checked_radius(radius: float) -> float:
    """Of a goal."""
    if not 0 < real_number("A goal's radius", radius) <= MAX_SIDE_M:
        raise QnavError(f"A goal's radius must be above 0 and at most {MAX_SIDE_M:g} m, not {radius:g}.")
    return float(radius)


class Router:
    """For one robot in one arena. Each part of the work is done when it is first needed, and then kept."""

    def __init__(self, arena: Arena, robot: Robot) -> None:
        self.arena, self.robot = arena, robot
        self.places = {"start": arena.start.center, "goal": arena.goal.center, **arena.places}

    @cached_property
    def planner(self) -> GridPlanner:
        return GridPlanner(self.arena, self.robot)

    @cached_property
    def _areas(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.get_parts(free_space(self.arena, self.robot.radius)))

    def goal_at(self, place: Place, radius: float | None, start: Point) -> Goal:
        """Refuses a place where the robot cannot stand, or that it cannot reach from `start`."""
        point, is_own = point_of(place, self.places), isinstance(place, str) and place == "goal"
        usual = self.arena.goal.radius if is_own else round(1.3 * self.robot.step, 3)
        radius = usual if radius is None else checked_radius(radius)
        words = "({:g}, {:g})".format(*point)
        words = f"'{place}' at {words}" if isinstance(place, str) and place in self.places else words
        if (np.abs(point) > np.divide(self.arena.size, 2)).any():
            raise self._refusal(
                "the goal {} is outside the {:g} x {:g} m arena. Measure from its centre, in metres.".format(
                    words, *self.arena.size
                )
            )
        # The arena's own goal is a whole circle, whose middle may be a post.
        if not len(areas := self._areas.query(shapely.Point(point), "dwithin", radius * is_own)):
            raise self._refusal(
                f"the robot cannot stand at the goal {words}, which is in a wall or within "
                f"{self.robot.radius:g} m of one. Choose a place in the open."
            )
        if self._areas.nearest(shapely.Point(start)) not in areas:
            raise self._refusal(
                f"walls cut the goal {words} off from the robot. Open a gap, or choose another."
            )
        return Goal(center=point, radius=radius)

    def route_length(self, guidance: Guidance, start: Point) -> float:
        """Refuses a start that has no route."""
        if guidance.onward[point := route_start(guidance, *start)] == NO_WAY:
            raise self._refusal(
                "there is no way to the goal from ({:.3g}, {:.3g}): each gap is shut, or hardly wider than "
                "the "
                "robot. Widen one, or use a smaller robot.".format(*start)
            )
        return float(guidance.metres[point])

    def _refusal(self, problem: str) -> QnavError:
        return QnavError(f"Arena '{self.arena.label}' with robot '{self.robot.label}': {problem}")
