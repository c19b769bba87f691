"""The built-in simulator as a body, one action at a time."""

from qnav.jit import direct, rule
from qnav.sim.world import World, build_world, move, observe
from qnav.task.body import Observation
from qnav.task.pose import Pose
from qnav.task.rules import NO_ACTION
from qnav.task.scenario import Scenario, scenario_for
from qnav.task.task import Task


@rule
def _advance(world: World, scenario: Scenario, steps: int, pose: Pose, action: int) -> Observation:
    """Observe after `steps` actions, of which `action` is the last."""
    collided = False
    if steps:
        pose, collided = move(world, scenario, steps - 1, pose, action)
    return observe(world, scenario, steps, pose, collided)


class BuiltinBody:
    """Its ranges reach the full 2 m."""

    name = "builtin"

    def __init__(self, task: Task) -> None:
        self._world = build_world(task)
        example = scenario_for(task.scenarios({"zone": 1}, {"exact": 1}), 0)
        self._advance = direct(_advance, self._world, example, 0, example.start, 0)

    def set_goal(self, centre: tuple[float, float]) -> None:
        self._world = self._world._replace(goal=centre)

    def reset(self, scenario: Scenario) -> Observation:
        self._scenario, self._steps, self._pose = scenario, -1, scenario.start
        return self.step(NO_ACTION)

    def step(self, action: int) -> Observation:
        self._steps += 1
        seen = self._advance(self._world, self._scenario, self._steps, self._pose, action)
        self._pose = seen.pose
        return seen
