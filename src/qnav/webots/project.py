"""A task as a Webots R2025a world of base nodes, which opens offline, and as a project round it."""

import base64
import json
import math
import os
import shutil
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder, file_stem
from qnav.common.shipped import shipped_folder
from qnav.task.arena import Arena
from qnav.task.robot import Robot
from qnav.task.task import Task
from qnav.webots.robot_node import CONTROLLER, TICK_MS, WebotsChassis, robot_node
from qnav.webots.vrml import Node, placed, shape, world_text
from qnav.webots.wall_nodes import wall_nodes

WORLD_FORMAT = 1  # changes with the chassis, whose sizes the backend must agree on
_FIELD_OF_VIEW = 0.8  # radians, across the window's longer side
_FLOOR, _START, _GOAL = (0.93, 0.91, 0.86), (0.95, 0.68, 0.15), (0.1, 0.7, 0.48)


def world_for(task: Task) -> str:
    """The text of the .wbt file."""
    arena, chassis = task.arena, WebotsChassis(task.robot)
    facing_goal = math.atan2(*np.subtract(arena.goal.center, arena.start.center)[::-1])
    # The world carries its task, so that pressing Play needs no other file.
    carried = base64.b64encode(json.dumps({"format": WORLD_FORMAT, **task.as_dict()}).encode()).decode()
    return world_text(
        [
            _world_info(arena),
            _viewpoint(arena),
            Node("Background", skyColor=[(0.8, 0.85, 0.9)]),
            Node(
                "DirectionalLight",
                ambientIntensity=1,
                intensity=2,
                direction=(0.3, 0.4, -1),
                castShadows=True,
            ),
            _floor(arena),
            # In the task every wall is seen and felt, so none may be low enough for the head to look over.
            *wall_nodes(arena, max(arena.wall_height, 1.25 * chassis.head_height)),
            robot_node(chassis, arena.start.center, facing_goal, carried),
        ]
    )


def task_in_world(custom_data: str) -> Task:
    """The task that a world carries in its robot's customData."""
    try:
        carried = json.loads(base64.b64decode(custom_data))
        known, arena, robot = carried["format"] == WORLD_FORMAT, carried["arena"], carried["robot"]
    except (ValueError, KeyError, TypeError):
        known = False
    if not known:
        raise QnavError(
            "The robot's customData is not from this qnav. Make the world again with `qnav world`."
        )
    return Task(Arena.parse(arena, "The world's arena"), Robot.parse(robot, "The world's robot"))


def write_project(task: Task, output: OutputFolder) -> Path:
    """Write worlds/NAME.wbt and its controller, and return where the world will be."""
    world = f"worlds/{file_stem(task.arena.name)}.wbt"
    output.path(world).write_text(world_for(task), encoding="utf-8", newline="\n")
    for source in (shipped_folder("controllers") / CONTROLLER).glob("*.py"):
        shutil.copyfile(source, output.path(f"controllers/{CONTROLLER}/{source.name}"))
    output.path(f"controllers/{CONTROLLER}/qnav_python.txt").write_bytes(os.fsencode(sys.executable) + b"\n")
    return output.folder / world


def _world_info(arena: Arena) -> Node:
    def contact(first: str, second: str, friction: float) -> Node:
        silent = dict.fromkeys(("bumpSound", "rollSound", "slideSound"), "")  # the defaults are downloads
        return Node(
            "ContactProperties",
            material1=first,
            material2=second,
            coulombFriction=[friction],
            bounce=0,
            **silent,
        )

    return Node(
        "WorldInfo",
        info=["Made by `qnav world`. Press Play to drive; set the robot's controllerArgs to train to learn."],
        title=arena.label,
        basicTimeStep=TICK_MS,
        physicsDisableTime=0,  # a sleeping body reports no contacts
        contactProperties=[contact("default", "default", 2), contact("smooth", "default", 0)],
    )


def _viewpoint(arena: Arena) -> Node:
    """From above and a little to the south, far enough for a 16:9 window to hold the arena."""
    tilt, (width, height) = 0.35, arena.size
    distance = arena.wall_height + 0.62 * max(width, height * 16 / 9) / math.tan(_FIELD_OF_VIEW / 2)
    # A viewpoint looks along its x, with its z up.
    turn = Rotation.from_euler("ZY", (math.pi / 2, math.pi / 2 - tilt)).as_rotvec()
    angle = float(np.linalg.norm(turn))
    return Node(
        "Viewpoint",
        fieldOfView=_FIELD_OF_VIEW,
        orientation=tuple(round(number, 6) for number in (*(turn / angle).tolist(), angle)),
        position=(0, round(-distance * math.sin(tilt), 3), round(distance * math.cos(tilt), 3)),
    )


def _floor(arena: Arena) -> Node:
    start = Node("Box", size=(*(max(side, 0.02) for side in arena.start.size), 0.001))
    goal = Node("Cylinder", radius=arena.goal.radius, height=0.001, subdivision=48)
    plane = Node("Plane", size=arena.size)
    return Node(
        "Solid",
        children=[
            shape(plane, _FLOOR, castShadows=False),
            placed((*arena.start.center, 0.0005), shape(start, _START, castShadows=False)),
            placed((*arena.goal.center, 0.0005), shape(goal, _GOAL, castShadows=False)),
        ],
        name="floor",
        boundingObject=plane,
        locked=True,
    )
