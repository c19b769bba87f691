"""The Webots robot's build, which follows from a profile: a disc on two wheels, with a turning head."""

import math
from dataclasses import dataclass

from qnav.task.robot import Robot
from qnav.task.state import MAX_RANGE
from qnav.webots.vrml import Node, placed, shape

TICK_MS = 32
CONTROLLER = "qnav_robot"

_BODY, _TYRE, _METAL = (0.0, 0.45, 0.7), (0.1, 0.1, 0.11), (0.8, 0.82, 0.85)
_BOARD, _HUB = (0.05, 0.25, 0.3), (0.95, 0.75, 0.1)
_ON_SIDE = (1, 0, 0, math.pi / 2)  # a cylinder's axis is its z


@dataclass(frozen=True)
class WebotsChassis:
    """Lengths are in metres, and heights from the floor."""

    robot: Robot

    @property
    def wheel_radius(self) -> float:
        return 0.3 * self.robot.radius

    @property
    def half_track(self) -> float:
        return 0.66 * self.robot.radius

    @property
    def underside(self) -> float:
        return 0.16 * self.robot.radius

    @property
    def deck(self) -> float:
        return 0.46 * self.robot.radius

    @property
    def head_height(self) -> float:
        return 0.8 * self.robot.radius

    @property
    def move_ticks(self) -> int:
        """15, or more for a move so long that the wheels would slip."""
        travel = max(self.robot.step, self.robot.turn * self.half_track)
        return max(15, math.ceil(15 * math.sqrt(travel / 0.08)))

    @property
    def top_wheel_speed(self) -> float:
        """In radians a second, with room for the largest noise that a profile may have."""
        travel = self.robot.step + (self.robot.turn + 0.5) * self.half_track
        return math.ceil(5 * travel / self.wheel_radius / (self.move_ticks * TICK_MS / 1000))

    def wheel_angles(self, distance: float, rotation: float) -> tuple[float, float]:
        """Left and right, for an arc whose chord is `distance` and lies along half the rotation."""
        arc = distance * (rotation / 2) / math.sin(rotation / 2) if distance and rotation else distance
        aside = rotation * self.half_track
        return (arc - aside) / self.wheel_radius, (arc + aside) / self.wheel_radius


def robot_node(chassis: WebotsChassis, place: tuple[float, float], heading: float, custom_data: str) -> Node:
    """The whole robot, which lies within its disc."""
    radius, middle = chassis.robot.radius, (0, 0, (chassis.underside + chassis.deck) / 2)
    disc = Node("Cylinder", radius=radius, height=chassis.deck - chassis.underside, subdivision=48)
    board = Node("Box", size=(0.6 * radius, 0.7 * radius, 0.08 * radius))
    return Node(
        "Robot",
        translation=(*place, 0),
        rotation=(0, 0, 1, heading),
        children=[
            placed(middle, shape(disc, _BODY)),
            placed((-0.3 * radius, 0, chassis.deck + 0.04 * radius), shape(board, _BOARD)),
            _wheel(chassis, "left", 1),
            _wheel(chassis, "right", -1),
            _caster(chassis),
            _head(chassis),
        ],
        name="robot",
        contactMaterial="smooth",
        boundingObject=placed(middle, disc),
        # Behind the axle and low, so that it rests on the caster and cannot tip forward.
        physics=_physics(0.4, centerOfMass=[(-0.2 * radius, 0, chassis.underside)]),
        controller=CONTROLLER,
        controllerArgs=[],
        customData=custom_data,
        supervisor=True,
        window="<none>",
    )


def _physics(kilograms: float, **fields: object) -> Node:
    return Node("Physics", density=-1, mass=kilograms, **fields)


def _motor(name: str, **fields: object) -> Node:
    return Node("RotationalMotor", name=name, sound="", **fields)  # the default sound is a download


def _wheel(chassis: WebotsChassis, side: str, sign: int) -> Node:
    radius, centre = chassis.wheel_radius, (0, sign * chassis.half_track, chassis.wheel_radius)
    wheel = Node(
        "Solid",
        translation=centre,
        rotation=_ON_SIDE,
        children=[
            shape(Node("Cylinder", radius=radius, height=0.55 * radius), _TYRE),
            shape(Node("Box", size=(1.7 * radius, 0.3 * radius, 0.6 * radius)), _HUB),
        ],
        name=f"{side} wheel",
        # A sphere touches the floor at one point. A cylinder's two edges would scrub, and turns fall short.
        boundingObject=Node("Sphere", radius=radius),
        physics=_physics(0.04),
    )
    return Node(
        "HingeJoint",
        jointParameters=Node("HingeJointParameters", axis=(0, 1, 0), anchor=centre),
        device=[_motor(f"{side} wheel motor", maxVelocity=chassis.top_wheel_speed)],
        endPoint=wheel,
    )


def _caster(chassis: WebotsChassis) -> Node:
    ball = Node("Sphere", radius=chassis.underside, subdivision=2)
    return Node(
        "Solid",
        translation=(-0.78 * chassis.robot.radius, 0, chassis.underside),
        children=[shape(ball, _METAL)],
        name="caster",
        contactMaterial="smooth",
        boundingObject=ball,
        physics=_physics(0.02),
    )


def _head(chassis: WebotsChassis) -> Node:
    """It has no physics, so it lands exactly and never pushes the body round."""
    robot, height = chassis.robot, chassis.head_height - chassis.deck
    centre = (robot.head.offset, 0, chassis.head_height)
    size = min(0.33 * robot.radius, 0.9 * (robot.radius - abs(robot.head.offset)))
    eye = shape(Node("Cylinder", radius=0.33 * size, height=0.45 * size), _METAL)
    # Webots' `sonar` type misses walls more than 22.5 degrees off square; one `generic` ray is exact.
    rays = [
        Node(
            "DistanceSensor",
            rotation=(0, 0, 1, (number - 1) * robot.head.spread),
            name=f"ray {number}",
            lookupTable=[(0, 0, 0), (MAX_RANGE, MAX_RANGE, 0)],
        )
        for number in range(3)
    ]
    parts = [
        placed((0, 0, -height / 2), shape(Node("Cylinder", radius=0.2 * size, height=height), _TYRE)),
        shape(Node("Box", size=(0.15 * size, 1.9 * size, 0.85 * size)), _HUB),
        *(placed((0.3 * size, y * size, 0), eye, rotation=(0, 1, 0, math.pi / 2)) for y in (-0.5, 0.5)),
    ]
    return Node(
        "HingeJoint",
        jointParameters=Node("HingeJointParameters", axis=(0, 0, 1), anchor=centre),
        # Without physics, the number in maxTorque caps the acceleration.
        device=[
            _motor("head motor", maxVelocity=20, maxTorque=1000),
            Node("PositionSensor", name="head angle"),
        ],
        endPoint=Node("Solid", translation=centre, children=[*parts, *rays], name="head"),
    )
