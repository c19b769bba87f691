"""The safety stop: it refuses any move that would bring the robot too near a known obstacle."""

import numpy as np

from qnav.planning.obstacle_map import ObstacleMap, ahead
from qnav.task.pose import Pose


def is_safe(obstacles: ObstacleMap, pose: Pose, metres: float, margin: float) -> bool:
    """Whether a drive of `metres`, or with 0 a turn, keeps the margin. A drive may also back out of it."""
    here = pose[:2]
    if not metres:
        return obstacles.clearance(here) > margin / 2  # a turn on the spot wanders far less than a drive errs
    # Each obstacle is judged alone, so being too near one is no excuse for going too near another.
    wanted = np.minimum(margin, obstacles.each_clearance(here) - 1e-6)
    return obstacles.is_open(here) and bool(
        (obstacles.each_clearance(here, ahead(pose, metres)) >= wanted).all()
    )
