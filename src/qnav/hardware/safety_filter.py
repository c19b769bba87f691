"""The safety filter: it refuses any move that would bring the robot too near a known obstacle."""

import numpy as np

from qnav.planning.obstacle_map import ObstacleMap, ahead
from qnav.task.pose import Pose


def refused_by(obstacles: ObstacleMap, pose: Pose, metres: float, margin: float) -> str | None:
    """The name of what a drive of `metres`, or with 0 a turn, would pass too near. It may back out."""
    now = obstacles.each_clearance(pose[:2])
    if not metres:
        spare = now - margin / 2  # a turn on the spot wanders far less than a drive errs
    elif now.min() <= -obstacles.robot.radius or now.min() >= margin + abs(metres):
        spare = now  # its centre is in a wall, or no wall is within reach
    else:
        # Each obstacle is judged alone, so being too near one is no excuse for going too near another.
        spare = obstacles.each_clearance(pose[:2], ahead(pose, metres)) - np.minimum(margin, now - 1e-6)
    return obstacles.names[spare.argmin()] if spare.min() < 0 else None


def is_safe(obstacles: ObstacleMap, pose: Pose, metres: float, margin: float) -> bool:
    """Whether nothing refuses the move."""
    return not refused_by(obstacles, pose, metres, margin)
