"""What is measured on a trial, whichever backend drove it."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from qnav.common.jit import jit_inline
from qnav.task.angles import wrap
from qnav.task.rules import NO_ACTION, TIMEOUT, is_turn
from qnav.task.trial import Step

NEAR_MISS = 0.15  # metres
NO_STATE = -1  # in a trace that was made without bins
Z_95 = NormalDist().inv_cdf(0.975)

Rows = NDArray[np.void]

# Row t holds what was observed after t actions, and the action taken next.
TRACE = np.dtype(
    [(name, "f8") for name in ("x", "y", "heading", "nearest_range")]
    + [(name, "i8") for name in ("state", "asked", "action")]
)
TRIAL = np.dtype(
    [(name, "i8") for name in ("outcome", "loop", "steps", "near_misses", "oscillations")]
    + [
        (name, "f8")
        for name in ("driven", "shortest", "start_x", "start_y", "start_heading", "end_x", "end_y")
    ]
    + [("goal_x", "f8"), ("goal_y", "f8")]
)


@jit_inline
def note_step(trace: Rows, step: Step, state: int, asked: int, action: int) -> None:
    """Fill in the step's row of a trace, with the action that is taken next."""
    row, seen = trace[step.number], step.seen
    row["x"], row["y"], row["heading"] = seen.pose
    row["nearest_range"] = seen.nearest_range
    row["state"], row["asked"], row["action"] = state, asked, action


@jit_inline
def _is_loop(trace: Rows, steps: int, step_m: float, turn_rad: float) -> bool:
    """Twice before, the robot was within half a step and half a turn of its last pose."""
    last, visits = trace[steps], 0
    for step in range(steps):
        row = trace[step]
        near = (row["x"] - last["x"]) ** 2 + (row["y"] - last["y"]) ** 2 <= (step_m / 2) ** 2
        visits += near and abs(wrap(row["heading"] - last["heading"])) <= turn_rad / 2
    return visits >= 2


@jit_inline
def score_trial(
    trials: Rows, index: int, trace: Rows, steps: int, outcome: int, step_m: float, turn_rad: float
) -> None:
    """Fill in a row of `trials`, all but its goal and its shortest path, from the trial's trace."""
    driven, near_misses, oscillations = 0.0, 0, 0
    last_turn, last_turn_step = NO_ACTION, -9
    for step in range(steps):
        before, after = trace[step], trace[step + 1]
        driven += math.sqrt((after["x"] - before["x"]) ** 2 + (after["y"] - before["y"]) ** 2)
        near_misses += after["nearest_range"] <= NEAR_MISS
        if is_turn(before["action"]):
            oscillations += before["action"] != last_turn and step - last_turn_step <= 2
            last_turn, last_turn_step = before["action"], step
    trial, first, last = trials[index], trace[0], trace[steps]
    trial["outcome"], trial["steps"], trial["driven"] = outcome, steps, driven
    trial["loop"] = outcome == TIMEOUT and _is_loop(trace, steps, step_m, turn_rad)
    trial["near_misses"], trial["oscillations"] = near_misses, oscillations
    trial["start_x"], trial["start_y"], trial["start_heading"] = first["x"], first["y"], first["heading"]
    trial["end_x"], trial["end_y"] = last["x"], last["y"]


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a rate (Wilson, 1927)."""
    centre = count + Z_95**2 / 2
    spread = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    low, high = (centre - spread) / (total + Z_95**2), (centre + spread) / (total + Z_95**2)
    return low if count else 0.0, high if count < total else 1.0
