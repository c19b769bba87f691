"""Plans in the obstacle map, and again whenever that has changed."""

import functools

from qnav.planning.grid_planner import GridPlanner
from qnav.planning.obstacle_map import ObstacleMap
from qnav.task.arena import Arena, Goal
from qnav.task.guidance import Guidance
from qnav.task.shapes import Point
from qnav.task.state import Floats

_KEPT_PLANS = 8


class Replanner:
    """Its routes keep `margin` from obstacles wherever they can."""

    def __init__(self, obstacles: ObstacleMap, margin: float) -> None:
        self._obstacles, self._margin = obstacles, margin
        self._planned_in: Arena | None = None

    @property
    def planner(self) -> GridPlanner:
        if self._planned_in is not self._obstacles.current:
            self._planned_in = self._obstacles.current
            self._planner = GridPlanner(self._planned_in, self._obstacles.robot, self._margin)
            self._plan = functools.lru_cache(_KEPT_PLANS)(self._planner.plan)
        return self._planner

    def plan(self, goal: Goal) -> Guidance:
        _ = self.planner
        return self._plan(goal)

    def route(self, goal: Goal, start: Point) -> tuple[Floats, Floats]:
        """As `GridPlanner.route`."""
        return self.planner.route(self.plan(goal), start)

    def is_blocked(self, goal: Goal, start: Point) -> bool:
        """Whether there is no route, or only one through a gap that the margin does not allow."""
        route, room = self.route(goal, start)
        clear = (room >= self._margin).nonzero()[0]  # its two ends may lie near a wall
        return not len(route) or (
            len(clear) > 0 and bool(room[clear[0] : clear[-1] + 1].min() < self._margin / 2)
        )
