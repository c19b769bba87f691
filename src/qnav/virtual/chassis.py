"""The virtual robot's motors and wheels. They are not the training model, and share no code with it."""

import cmath
import math
import random
from dataclasses import dataclass

from qnav.virtual.physics import Room
from qnav.virtual.uno import Bridge

_WEAKER = 0.92
_BRAKING_S, _COASTING_S = 0.022, 0.09  # time constants
_AT_REST_M_S = 0.002
_FLAT_SHARE = 0.75  # of the battery's voltage, towards which it falls
_DRAIN_S = 3_000.0  # the time constant of that fall, in seconds of driving
_MOST_SLIP = 0.1  # of a wheel's travel, drawn for each wheel and move
_CASTER_TRAIL_M = 0.015


@dataclass
class _Motor:
    deadband: float  # the share of full power that only overcomes friction
    top_speed: float  # metres a second
    in_reverse: float  # brushes favour one way
    lag_s: float
    luck: float = 1.0  # dust and backlash, drawn for each move
    speed: float = 0.0

    def run(self, bridge: Bridge, charge: float, seconds: float) -> None:
        wanted, lag_s = 0.0, _BRAKING_S if bridge is None else _COASTING_S
        if bridge and (power := (abs(bridge) * charge - self.deadband) / (1 - self.deadband)) > 0:
            # Slow pulses lift the low end of the curve above a straight line.
            wanted = self.top_speed * power**0.9 * self.luck * (1.0 if bridge > 0 else -self.in_reverse)
            lag_s = self.lag_s
        self.speed += (wanted - self.speed) * seconds / lag_s
        if not wanted and abs(self.speed) < _AT_REST_M_S:
            self.speed = 0.0


class Drivetrain:
    """What a cheap robot's gears, tyres and caster add on a real floor. `build` draws their sizes."""

    def __init__(self, radius: float, build: random.Random, day: random.Random) -> None:
        self._day, self._caster_arm = day, 0.8 * radius
        self._sticks_s = build.uniform(0.025, 0.045)  # powered, before a wheel at rest breaks away
        self._backlash_m = build.uniform(0.001, 0.003)  # at the tyre
        self._creep = build.choice((-1, 1)) * build.uniform(0.05, 0.15)  # of the driven wheel's speed
        self._caster_pull = build.uniform(0.5, 1.2)  # radians for each metre that it is dragged sideways
        self._skid_sd = build.uniform(0.015, 0.03)  # sideways, as a share of the wheels' travel
        self._slack, self._caster = [0.0, 0.0], 0.0
        self.begin_move()

    def begin_move(self) -> None:
        self._stuck_s = [self._sticks_s * self._day.uniform(0.85, 1.15) for _ in range(2)]
        self._grip = [1 - self._day.uniform(0, _MOST_SLIP) for _ in range(2)]
        self._skid = self._day.gauss(0, self._skid_sd)

    def is_stuck(self, wheel: int, seconds: float) -> bool:
        self._stuck_s[wheel] -= seconds
        return self._stuck_s[wheel] > 0

    def on_floor(self, turned: list[float], driven: list[bool]) -> list[float]:
        """How far each wheel goes, for how far its motor has turned."""
        travel = []
        for wheel, metres in enumerate(turned):
            slack = min(max(self._slack[wheel] + metres, 0.0), self._backlash_m)
            travel.append((metres - (slack - self._slack[wheel])) * self._grip[wheel])
            self._slack[wheel] = slack
        if driven[0] != driven[1]:
            travel[driven[0]] += self._creep * travel[driven[1]]
        return travel

    def disturbance(self, metres: float, radians: float, wheel_m: float) -> tuple[float, float]:
        """The sideways skid, and the turn that the caster gives while it swings round."""
        dragged = (complex(metres, -radians * self._caster_arm) * cmath.rect(1, -self._caster)).imag
        # A caster that points exactly the wrong way still swings round.
        self._caster += dragged / _CASTER_TRAIL_M + self._day.gauss(0, 0.02) * wheel_m / 0.001
        return self._skid * wheel_m, self._caster_pull * dragged * math.cos(self._caster)


class VirtualChassis:
    """`build` draws the robot, and `day` its battery's charge and its luck."""

    def __init__(
        self,
        room: Room,
        radius: float,
        build: random.Random,
        day: random.Random,
        drivetrain: Drivetrain | None = None,
    ) -> None:
        self._drivetrain = drivetrain
        self._room, self._radius, self._day = room, radius, day
        deadband, top_speed = build.uniform(0.22, 0.42), build.uniform(0.5, 0.7)
        self.motors = [
            _Motor(
                deadband + build.uniform(-0.02, 0.02),
                top_speed * strength,
                build.uniform(0.96, 1.02),
                build.uniform(0.035, 0.06),
            )
            for strength in build.sample((1.0, _WEAKER), 2)
        ]
        self.track = min(1.55 * radius, max(0.14, radius)) * build.uniform(0.92, 1.08)
        self._scrub = build.uniform(0.9, 0.97)  # the caster drags in a turn on the spot
        self._unevenness = build.uniform(0.012, 0.022)
        self.charge = day.uniform(0.95, 1.05)
        self.x, self.y = room.most_open_place()
        self.heading = day.uniform(-math.pi, math.pi)
        self.lifted = False
        self.contacts, self.least_clearance = 0, math.inf
        self._powered = self._touching = False
        self._free_m = 0.0  # it can go this far before the room need be asked again

    @property
    def pose(self) -> tuple[float, float, float]:
        return self.x, self.y, self.heading

    def put(self, x: float, y: float, heading: float) -> None:
        self.x, self.y, self.heading = x, y, heading
        self.room_changed()

    def room_changed(self) -> None:
        self._free_m = 0.0

    def run(self, bridges: tuple[Bridge, Bridge], seconds: float) -> None:
        left, right = self.motors
        powered = bool(bridges[0] or bridges[1])
        if powered and not self._powered:
            left.luck, right.luck = (self._day.gauss(1.0, self._unevenness) for _ in range(2))
            if self._drivetrain:
                self._drivetrain.begin_move()
        self._powered = powered
        if not (powered or left.speed or right.speed):
            return
        if powered:
            self.charge -= (self.charge - _FLAT_SHARE) * seconds / _DRAIN_S
        for wheel, (motor, bridge) in enumerate(zip(self.motors, bridges, strict=True)):
            if motor.speed or not (self._drivetrain and self._drivetrain.is_stuck(wheel, seconds)):
                motor.run(bridge, self.charge, seconds)
        if not self.lifted:
            self._roll([left.speed * seconds, right.speed * seconds], [*map(bool, bridges)])

    def _roll(self, turned: list[float], driven: list[bool]) -> None:
        left, right = self._drivetrain.on_floor(turned, driven) if self._drivetrain else turned
        metres, radians = (left + right) / 2, (right - left) / self.track
        radians *= self._scrub if left * right < 0 else 1.0
        aside = pull = 0.0
        if self._drivetrain:
            aside, pull = self._drivetrain.disturbance(metres, radians, (abs(left) + abs(right)) / 2)
        self.heading += radians + pull
        self._advance(complex(metres, aside) * cmath.rect(1, self.heading))

    def _advance(self, move: complex) -> None:
        x, y = self.x + move.real, self.y + move.imag
        self._free_m -= abs(move)
        if self._free_m <= 0:
            clearance = self._room.distance(x, y) - self._radius
            self.least_clearance = min(self.least_clearance, clearance)
            self._free_m = clearance / 2
            if clearance <= 0:
                self.contacts += not self._touching
                self._touching = True
                return
            self._touching &= clearance < 0.001
        self.x, self.y = x, y
