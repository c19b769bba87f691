"""Actions, the policy, endings and the reward."""

from typing import NamedTuple

from qnav.common.jit import jit_inline

ACTIONS = ("forward", "back", "left", "right")
FORWARD, BACK, LEFT, RIGHT = range(4)
NO_ACTION = -1

OUTCOMES = ("success", "collision", "timeout", "stopped")
SUCCESS, COLLISION, TIMEOUT, STOPPED = range(4)
RUNNING = -1


class Reward(NamedTuple):
    """What one action earns. The defaults are the classic recipe's."""

    action: float = -0.01
    progress: float = 0.1  # per metre gained on the goal
    turn: float = -0.01
    back: float = -0.05
    goal: float = 1.0
    collision: float = -1.0


@jit_inline
def is_turn(action: int) -> bool:
    """Left or right."""
    return action >= LEFT


@jit_inline
def carried_out(asked: int, previous: int, keep_turning: bool) -> int:
    """With `keep_turning`, a turn that directly follows a turn goes the same way."""
    return previous if keep_turning & is_turn(asked) & is_turn(previous) else asked


@jit_inline
def ending(collided: bool, goal_distance: float, goal_radius: float, steps: int, max_steps: int) -> int:
    """The outcome after `steps` actions, or RUNNING."""
    if collided:
        return COLLISION
    if goal_distance <= goal_radius:
        return SUCCESS
    return TIMEOUT if steps >= max_steps else RUNNING


@jit_inline
def is_terminal(outcome: int) -> bool:
    """A timeout is not: learning bootstraps through it."""
    return (outcome == SUCCESS) | (outcome == COLLISION)


@jit_inline
def reward_for(reward: Reward, action: int, metres_gained: float, outcome: int) -> float:
    """What one action earns, from the metres that it gained on the goal and how the trial then stands."""
    return (
        reward.action
        + reward.progress * metres_gained
        + reward.turn * is_turn(action)
        + reward.back * (action == BACK)
        + reward.goal * (outcome == SUCCESS)
        + reward.collision * (outcome == COLLISION)
    )
