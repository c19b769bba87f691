"""Checks that a table, an arena, a profile and a rig belong together."""

import math

from qnav.common.errors import QnavError
from qnav.task.arena import Arena
from qnav.task.robot import LEAST_MARGIN, Robot
from qnav.vision.rig import Rig

_MOVE_TOLERANCE = 0.1
_HEAD_TOLERANCE = 0.1  # of the radius, and in radians


def check_profile(trained: Robot, robot: Robot) -> None:
    """`trained` is the robot that the table was trained for."""
    problems = [
        f"its {key} is {mine:g} {unit} and the table's {its:g} {unit}"
        for key, mine, its, unit, tolerance in (
            ("step", robot.step, trained.step, "m", _MOVE_TOLERANCE * trained.step),
            ("turn", robot.turn, trained.turn, "rad", _MOVE_TOLERANCE * trained.turn),
            ("head's offset", robot.head.offset, trained.head.offset, "m", _HEAD_TOLERANCE * trained.radius),
            ("head's look", robot.head.look, trained.head.look, "rad", _HEAD_TOLERANCE),
        )
        if abs(mine - its) > tolerance + 1e-9
    ]
    if robot.radius > trained.radius + 1e-9:
        problems.insert(0, f"its radius is {robot.radius:g} m and the table's only {trained.radius:g} m")
    if problems:
        raise QnavError(
            f"The table was not trained for the robot '{robot.label}': {'; '.join(problems)}. "
            "Train one with `qnav train ARENA --robot PROFILE`."
        )


def check_rig(rig: Rig, arena: Arena, virtual_seed: int | None, has_actual: bool = False) -> None:
    """Refuse a rig of another camera or of another room. A `virtual_seed` of None is the real camera."""
    if rig.lens.virtual_seed != virtual_seed:
        raise QnavError(
            f"The rig is of {whose(rig.lens.virtual_seed, 'camera')}, and this is "
            f"{whose(virtual_seed, 'camera')}. Make one with `qnav calibrate camera` and `arena`."
        )
    if math.dist(rig.layout.arena_size, arena.size) > 0.001:
        seen, meant = ("{:g} x {:g} m".format(*size) for size in (rig.layout.arena_size, arena.size))
        raise QnavError(
            f"The rig is of {rig.layout.arena}, which is {seen}, and {arena.label} is {meant}. "
            "Run `qnav calibrate arena` with this --arena."
        )
    if virtual_seed is not None and not has_actual and not rig.layout.has_walls_of(arena):
        raise QnavError(
            f"The rig shows a virtual room with other walls than {arena.label} has, so this would rehearse "
            "the wrong room. Leave out --rig, or use the rig's own arena and a table that was trained there."
        )


def check_rig_error(rig: Rig, margin: float) -> None:
    """`margin` is the one that the safety filter will keep."""
    if rig.pose_error > (allowed := max(margin, LEAST_MARGIN)):
        raise QnavError(
            f"The rig's corner markers may put poses {1000 * rig.pose_error:.1f} mm out, which is more than "
            f"the margin of {1000 * allowed:g} mm, so the robot could touch walls. Place them again and run "
            "`qnav calibrate arena`. Or run `qnav calibrate motors`, which allows for it."
        )


def whose(virtual_seed: int | None, thing: str) -> str:
    """The words for a real robot or camera, or for a virtual one."""
    return f"a real {thing}" if virtual_seed is None else f"the virtual {thing} of seed {virtual_seed}"
