"""The hand-written rule that guided tables are measured against. It learns nothing and ignores the ranges."""

import numpy as np

from qnav.common.shipped import FOLLOWER
from qnav.learn.bin_edges import FACING_TURNS
from qnav.learn.table import Table
from qnav.task.robot import Robot
from qnav.task.rules import ACTIONS, FORWARD, LEFT, RIGHT
from qnav.task.state import SHAPE, Bins


def follower_table(robot: Robot) -> Table:
    """Drive if the waypoint is ahead, and otherwise turn towards it. As a table, it runs anywhere."""
    ahead = FACING_TURNS * robot.turn
    bins = Bins(goal_heading=(-3.0, -2.0, -ahead, 0.0, ahead, 2.0, 3.0))
    by_heading = np.array([RIGHT, RIGHT, RIGHT, FORWARD, FORWARD, LEFT, LEFT, LEFT])
    actions = by_heading[np.indices(SHAPE)[1].ravel()]
    origin = {"robot": robot.model_dump(), "guided": True, "rule": FOLLOWER}
    return Table(np.eye(len(ACTIONS))[actions], bins, True, "preferences", origin)
