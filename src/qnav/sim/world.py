"""One step of the simulator."""

from typing import NamedTuple

from qnav.jit import rule
from qnav.task.angles import direction, wrap
from qnav.task.body import Observation, commanded_move, sensed
from qnav.task.faces import FaceGrid, face_grid
from qnav.task.geometry import CLEAR, Rays, distance_to_contact, ranges, rays_of
from qnav.task.metrics import NEAR_MISS
from qnav.task.pose import Pose
from qnav.task.rules import is_turn
from qnav.task.scenario import Scenario
from qnav.task.state import MAX_RANGE
from qnav.task.streams import LARGEST_NORMAL
from qnav.task.task import Task


class World(NamedTuple):
    """A task as compiled code takes it."""

    seen: FaceGrid
    touched: FaceGrid
    rays: Rays
    radius: float
    step: float
    turn: float
    goal: tuple[float, float]
    goal_radius: float
    max_steps: int


def build_world(task: Task, largest_edge: float = MAX_RANGE) -> World:
    """A wall too far off to change a bin or a near miss is not looked for, which is most of the speed."""
    arena, robot, worst = task.arena, task.robot, task.robot.noise_in("rough")
    sight = min(max(largest_edge + LARGEST_NORMAL * worst.range_sd, NEAR_MISS) + 1e-6, MAX_RANGE)
    longest_drive = robot.step * (1 + worst.step_gain) * (1 + LARGEST_NORMAL * worst.step_sd)
    return World(
        face_grid(arena, sight),
        face_grid(arena, task.radius + longest_drive),
        rays_of(robot.head, sight),
        task.radius,
        robot.step,
        robot.turn,
        arena.goal.center,
        arena.goal.radius,
        task.max_steps,
    )


@rule
def move(world: World, scenario: Scenario, step: int, pose: Pose, action: int) -> tuple[Pose, bool]:
    """The pose after an action, and whether it hit a wall. A collision stops the disc where it touches."""
    distance, rotation = commanded_move(scenario, step, action, world.step, world.turn)
    if is_turn(action):
        return Pose(pose.x, pose.y, wrap(wrap(pose.heading + rotation))), False
    cos, sin = direction(wrap(pose.heading + 0.5 * rotation))
    if distance < 0.0:
        cos, sin = -cos, -sin
    length = abs(distance)
    contact = distance_to_contact(world.touched, pose.x, pose.y, cos, sin, length, world.radius)
    length = min(length, contact)
    return Pose(pose.x + length * cos, pose.y + length * sin, wrap(pose.heading + rotation)), contact < CLEAR


@rule
def observe(world: World, scenario: Scenario, step: int, pose: Pose, collided: bool) -> Observation:
    """What the robot senses after `step` actions."""
    cos, sin = direction(pose.heading)
    true = ranges(world.seen, world.rays, pose.x, pose.y, cos, sin)
    return sensed(scenario, step, pose, true, world.goal, collided)
