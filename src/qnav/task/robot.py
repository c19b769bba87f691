"""The robot profile: its size, its moves, its range head, its noise, and the hardware behind them."""

import math
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import Field, StrictBool, model_validator

from qnav.common.choices import Conditions, RoomKind
from qnav.common.errors import check_choice
from qnav.common.schema import (
    Name,
    NamedRecord,
    NonNegative,
    Number,
    Positive,
    Record,
    metres,
    radians,
    share,
)
from qnav.common.shipped import locate

LEAST_MARGIN = 0.005  # metres; what a calibrated robot keeps from walls, and so how far out a pose may be


class Head(Record):
    """The range sensor: how far ahead of the centre it is, and where it looks."""

    offset: Annotated[Number, metres(0.5)] = 0.04
    look: Annotated[Positive, radians(3.15)] = 1.1
    spread: Annotated[NonNegative, radians(1.0)] = 0.26


class Noise(Record):
    """Standard deviations per action or reading, then the half-widths of biases drawn once per trial."""

    step_sd: Annotated[NonNegative, share(0.2)] = 0.03
    turn_sd: Annotated[NonNegative, share(0.2)] = 0.03
    veer_sd: Annotated[NonNegative, radians(0.2)] = 0.01
    range_sd: Annotated[NonNegative, metres(0.05)] = 0.003
    step_gain: Annotated[NonNegative, share(0.3)] = 0.0
    turn_gain: Annotated[NonNegative, share(0.3)] = 0.0
    veer_bias: Annotated[NonNegative, radians(0.3)] = 0.0


_EXACT = Noise(step_sd=0, turn_sd=0, veer_sd=0, range_sd=0)
_ROUGH = Noise(
    step_sd=0.05, turn_sd=0.05, veer_sd=0.02, range_sd=0.005, step_gain=0.1, turn_gain=0.1, veer_bias=0.04
)


class Wiring(Record):
    """What `qnav check` found to be the other way round."""

    swapped: StrictBool = False
    left_reversed: StrictBool = False
    right_reversed: StrictBool = False
    head_reversed: StrictBool = False


Duty = Annotated[int, Field(strict=True, ge=1, le=255)]


class Wheel(Record):
    """How a wheel's speed follows its duty."""

    deadband: Annotated[NonNegative, Field(lt=255)]  # the duty under which it does not turn
    gain: Annotated[Positive, Field(le=0.1)]  # metres a second for each unit of duty above that


class Pulse(Record):
    """What one action asks of the motors. The action says which way each turns."""

    left: Duty
    right: Duty
    ms: Annotated[int, Field(strict=True, ge=20, le=1_000)]


class Motors(Record):
    """What `qnav calibrate motors` measured."""

    virtual_seed: int | None = None  # of the virtual robot that was measured, if it was one
    virtual_room: RoomKind | None = None  # where that was; None is the ideal room
    track: Annotated[Number, Field(ge=0.01), metres(1.0)]  # between the wheels
    lag_ms: Annotated[Number, Field(ge=-200, le=200)]  # the part of a pulse that gains no ground
    left_wheel: Wheel
    right_wheel: Wheel
    forward: Pulse
    back: Pulse
    left: Pulse
    right: Pulse

    @model_validator(mode="after")
    def _pulses_move_the_wheels(self) -> Self:
        for pulse in self.forward, self.back, self.left, self.right:
            weak = pulse.left <= self.left_wheel.deadband or pulse.right <= self.right_wheel.deadband
            if weak or pulse.ms <= self.lag_ms:
                raise ValueError("a pulse is too weak or short to move a wheel. Run `qnav calibrate motors`")
        return self


class MarkerMount(Record):
    """Where the robot's marker really is, from the middle of the axle."""

    ahead: Annotated[Number, metres(0.5)]
    left: Annotated[Number, metres(0.5)]
    skew: Annotated[Number, radians(0.8)]  # from the robot's front to the marker's top edge, anticlockwise
    height: Annotated[NonNegative, metres(3.0)]  # above the floor


class Robot(NamedRecord):
    """The defaults are the benchmark robot."""

    kind = "robot"

    name: Name = "benchmark"
    radius: Annotated[Number, Field(ge=0.01), metres(0.5)] = 0.07
    step: Annotated[Number, Field(ge=0.005), metres(0.5)] = 0.0475
    turn: Annotated[Number, Field(ge=0.05), radians(3.15)] = 0.76
    margin: Annotated[NonNegative, metres(0.1)] = 0.0
    head: Head = Head()
    noise: Noise = Noise()
    # No simulator needs these, so tables and worlds do not carry them.
    wiring: Wiring = Field(default=Wiring(), exclude=True)
    motors: Motors | None = Field(default=None, exclude=True)
    marker: MarkerMount | None = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def _head_is_on_the_body(self) -> Self:
        if abs(self.head.offset) >= self.radius:
            raise ValueError(
                f"the head's offset ({self.head.offset:g} m) puts it outside the radius ({self.radius:g} m). "
                "The radius must cover the whole robot: raise it, or set a smaller offset under [head]"
            )
        return self

    @property
    def clearance_unit(self) -> float:
        """Guided steering measures room in steps. It needs more if steps are very short or turns coarse."""
        aside = math.sin(min(self.turn, math.pi) / 2) / math.sin(
            0.4
        )  # a step may be half a turn off its line
        return max(self.step * max(aside, 1.0), self.radius / 3)

    def noise_in(self, conditions: Conditions) -> Noise:
        """`nominal` is the profile's noise. `rough` adds what it adds for the benchmark robot."""
        check_choice("conditions", conditions, get_args(Conditions))
        if conditions != "rough":
            return self.noise if conditions == "nominal" else _EXACT
        excess = {key: max(0.0, getattr(self.noise, key) - usual) for key, usual in Noise()}
        return _ROUGH.model_copy(update={key: rough + excess[key] for key, rough in _ROUGH})


def load_robot(robot: Robot | str | Path | None) -> Robot:
    """Read a shipped profile by name, or a .toml file. None is the benchmark robot."""
    if robot is None:
        return Robot()
    return robot if isinstance(robot, Robot) else Robot.read_toml(locate("robot", robot))
