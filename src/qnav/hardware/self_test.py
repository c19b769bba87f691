"""The first-run check, with the wheels off the floor: link, wheels, servo, sonar and stop."""

import statistics
from contextlib import suppress
from typing import Protocol

from qnav.common.errors import QnavError
from qnav.hardware.link.messages import MAX_MOVE_MS
from qnav.hardware.link.requests import CutShortError, Link
from qnav.hardware.robot_driver import RobotDriver, echoes_of
from qnav.task.robot import Robot, Wiring

_DUTY, _SPIN_MS = 200, 700
_LOOK_DEGREES = 60
_BOOK_M = 0.10, 0.35
_STOP_AFTER_S = 0.3
_GREETINGS = 10
_AGAIN = "again"


class Operator(Protocol):
    """The person beside the robot."""

    def say(self, text: str) -> None: ...

    def ask(self, question: str, answers: tuple[str, ...]) -> str: ...


def check_link(link: Link, operator: Operator) -> None:
    """Time some round trips, and tell the operator."""
    trips = []
    for _ in range(_GREETINGS):
        began = link.clock.now()
        link.greet()
        trips.append(1000 * (link.clock.now() - began))
    operator.say(f"Link: a round trip takes {statistics.median(trips):.0f} ms, at worst {max(trips):.0f} ms.")


def find_wheels(link: Link, operator: Operator) -> Wiring:
    """Turn each motor, and ask which wheel moved which way."""
    question = "Stand the robot on a box, so that its wheels turn in the air. Is it ready?"
    _expect(operator, question, "Nothing was driven. Run the check again when the wheels are off the floor.")
    first, first_reversed = _find_wheel(link, operator, (_DUTY, 0), "ENA, IN1 and IN2 to D3, D4 and D5")
    second, second_reversed = _find_wheel(link, operator, (0, _DUTY), "ENB, IN3 and IN4 to D11, D6 and D7")
    if first == second:
        raise QnavError(
            f"The {first} wheel turned both times. Each motor needs its own side of the L298N: one on OUT1 "
            "and OUT2, the other on OUT3 and OUT4."
        )
    reversed_ = {first: first_reversed, second: second_reversed}
    return Wiring(
        swapped=first == "right", left_reversed=reversed_["left"], right_reversed=reversed_["right"]
    )


def _find_wheel(link: Link, operator: Operator, duties: tuple[int, int], wires: str) -> tuple[str, bool]:
    side = way = _AGAIN
    while _AGAIN in (side, way):
        link.move(*duties, _SPIN_MS)
        side = operator.ask(
            "Which wheel turned, seen from behind the robot?", ("left", "right", "none", _AGAIN)
        )
        if side == "none":
            raise QnavError(
                f"A motor does not turn. Check the motor battery, that the grounds are joined, and {wires}."
            )
        if side != _AGAIN:
            way = operator.ask("Which way would that drive the robot?", ("forward", "backward", _AGAIN))
    return side, way == "backward"


def head_is_reversed(link: Link, operator: Operator) -> bool:
    """Turn the servo, and ask where the head looks."""
    side = _AGAIN
    while side == _AGAIN:
        link.scan(_LOOK_DEGREES)
        side = operator.ask(
            "To which side of the robot does its head now look?", ("left", "right", "none", _AGAIN)
        )
    if side == "none":
        raise QnavError(
            "The servo does not turn. Check its 5 V supply, its ground, and its signal wire to D9."
        )
    link.scan(0)
    _expect(
        operator,
        "Does it now look straight ahead?",
        "The head is off centre. Leave the robot on, lift the servo's horn off, and refit it straight.",
    )
    return side == "right"


def check_sonar(link: Link, operator: Operator) -> None:
    """Refuse a sonar that does not find a book at 20 cm."""
    _expect(
        operator, "Hold a book 20 cm in front of the head, square to it. Is it there?", "The check was ended."
    )
    echoes = echoes_of(link.scan(0))
    if echoes.fault:
        raise QnavError(echoes.fault)
    metres = statistics.median(echoes.ranges)
    if not _BOOK_M[0] <= metres <= _BOOK_M[1]:
        heard = "no echo" if metres == float("inf") else f"{100 * metres:.0f} cm"
        raise QnavError(
            f"The sonar gives {heard} for a book at 20 cm. Check that no wire or part of the chassis is in "
            "front of it, and that it has 5 V."
        )
    operator.say(f"Sonar: {100 * metres:.0f} cm.")


def check_stop(link: Link, robot: Robot, operator: Operator) -> None:
    """With the wiring corrected, so this proves that too."""
    operator.say("Both wheels will now start a one-second drive, and be told to stop after a third of it.")
    stop_at = link.clock.now() + _STOP_AFTER_S
    with suppress(CutShortError):
        RobotDriver(link, robot).drive(_DUTY, _DUTY, MAX_MOVE_MS, lambda: link.clock.now() > stop_at)
    link.stop()
    _expect(
        operator,
        "Did both turn forward for a moment, and stop sharply?",
        "If one turned backward, run the check again. If they ran on, check the wires IN1 to IN4, and take "
        "the jumpers off ENA and ENB. If neither turned, charge the battery.",
    )


def _expect(operator: Operator, question: str, otherwise: str) -> None:
    if operator.ask(question, ("yes", "no")) == "no":
        raise QnavError(otherwise)
