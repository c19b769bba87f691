"""Guided steering for people's own programs."""

import math
from collections.abc import Sequence
from pathlib import Path

from qnav.common.errors import QnavError
from qnav.common.jit import direct
from qnav.common.shipped import GENERAL
from qnav.learn.agent import GreedyPolicy
from qnav.planning.router import Place, Router
from qnav.runs.policies import PolicySource, agent_for, load_policy
from qnav.task.arena import Arena, Goal, load_arena
from qnav.task.guidance import NO_WAY, route_start
from qnav.task.pose import Pose
from qnav.task.robot import Robot, load_robot
from qnav.task.state import Readings
from qnav.task.trial import goal_readings


class Navigator:
    """Plans a route to a goal, and gives an action for each pose and ranges. It has no safety filter."""

    def __init__(
        self,
        arena: Arena | str | Path,
        robot: Robot | str | Path | None = None,
        policy: PolicySource = GENERAL,
    ) -> None:
        self.arena = load_arena(arena)
        table, name = load_policy(policy, None, robot)
        if not table.guided:
            raise QnavError(
                f"{name} knows only one goal. Use 'general', or a table from `qnav train --guided`."
            )
        self.robot = table.robot if robot is None else load_robot(robot)
        self._router, self._policy = Router(self.arena, self.robot), GreedyPolicy(agent_for(table))
        self._place = self.arena.start.center  # where the robot was last
        self._aim_at(self.arena.goal)
        self._route_start = direct(route_start, self._guidance, 0.0, 0.0)
        self._goal_readings = direct(goal_readings, self._guidance, Pose(0.0, 0.0, 0.0), (0.0, 0.0))

    def go_to(self, place: Place, radius: float | None = None) -> None:
        """Set the goal: (x, y), or the name of a place. Its `radius` is 1.3 steps by default.

        Raises `QnavError` if the robot cannot stand there, or cannot get there. The old goal then holds.
        """
        self._aim_at(self._router.goal_at(place, radius, self._place))

    def _aim_at(self, goal: Goal) -> None:
        self.goal, self._guidance = goal, self._router.planner.plan(goal)
        self._policy.reset()

    def act(self, pose: Sequence[float], ranges: Sequence[float]) -> int | None:
        """The action for (x, y, heading) and (front, left, right), or None at the goal."""
        try:
            (x, y, heading), (front, left, right) = map(float, pose), map(float, ranges)
            sound = math.isfinite(x + y + heading) and front >= 0 and left >= 0 and right >= 0
        except (TypeError, ValueError):
            sound = False
        if not sound:
            raise QnavError(
                f"Give the pose as (x, y, heading), and three ranges that are not negative, not {pose!r:.80} "
                f"and {ranges!r:.80}."
            )
        if 2 * abs(x) > self.arena.size[0] or 2 * abs(y) > self.arena.size[1]:
            raise QnavError(f"({x:g}, {y:g}) is outside the arena. Measure from its centre, in metres.")
        self._place, guidance = (x, y), self._guidance
        if math.dist(self._place, self.goal.center) <= self.goal.radius:
            self._policy.reset()
            return None
        if guidance.onward[self._route_start(guidance, x, y)] == NO_WAY:
            self._router.route_length(guidance, self._place)  # refuses, with the cause
        aim = self._goal_readings(guidance, Pose(x, y, math.remainder(heading, math.tau)), self.goal.center)
        return self._policy.act(Readings(*aim, front, left, right))
