"""The results of training and of trials in words, for the terminal and the report alike."""

import math
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from qnav.common.choices import ALGORITHM_NAMES
from qnav.common.events import Notice
from qnav.learn.trainer import Trained, Trainer
from qnav.learn.training_env import Score
from qnav.task.metrics import wilson_interval
from qnav.task.robot import Robot


class MetricLine(NamedTuple):
    """One metric as people read it."""

    name: str
    value: str
    interval: str
    meaning: str


_RATES = {
    "success": ("Success", "reached the goal"),
    "collision": ("Collisions", "touched a wall"),
    "timeout": ("Timeouts", "ran out of actions"),
    "loop": ("Loops", "timeouts that kept coming back to one pose"),
    "stopped": ("Stopped", "no safe move led on"),
}
MEANS = {
    "mean_steps": ("Steps", "{:.1f}", "actions per successful trial"),
    "path_efficiency": (
        "Path efficiency",
        "{:.1%}",
        "shortest path over distance driven, in successful trials",
    ),
    "near_misses": ("Near misses", "{:.1f}", "actions per trial that end with a range of 0.15 m or less"),
    "oscillations": ("Oscillations", "{:.2f}", "turns per trial that soon undo the turn before"),
}
_OTHERS = {
    "latency_ms": ("Latency", "{:.2g} ms", "from five readings to an action"),
    "action_seconds": (
        "Action time",
        "{:.2f} s",
        "one move, with its scan and its waits for radio and camera",
    ),
    "trial_seconds": ("Trial time", "{:.1f} s", "from the start to the end, with any waiting"),
    "refusals": ("Refused moves", "{:,}", "moves of the policy that the safety filter did not allow"),
    "other_collisions": ("Other collisions", "{}", "contacts that it noticed between trials"),
    "redone": ("Redone", "{}", "trials begun again because someone moved the robot"),
    "true_contacts": (
        "True contacts",
        "{}",
        "with anything, by the virtual world's own count, returns included",
    ),
}


def percent(rate: float, trials: int) -> str:
    """With enough digits to show a single trial, so a failure is never rounded up to 100%."""
    return f"{rate:.{max(1, math.ceil(math.log10(trials)) - 2)}%}"


def metric_lines(summary: dict[str, Any]) -> list[MetricLine]:
    """A line for each metric that the summary has."""
    lines, trials = [], summary["trials"]
    for key, (name, meaning) in _RATES.items():
        if key != "stopped" or summary["stopped_rate"]:
            interval = " to ".join(percent(end, trials) for end in summary[f"{key}_interval"])
            lines.append(MetricLine(name, percent(summary[f"{key}_rate"], trials), interval, meaning))
    for key, (name, style, meaning) in MEANS.items():
        value = "none" if summary[key] is None else style.format(summary[key])
        lines.append(
            MetricLine(name, value, " to ".join(map(style.format, summary[f"{key}_interval"] or ())), meaning)
        )
    for key, (name, style, meaning) in _OTHERS.items():
        if summary.get(key) is not None:
            lines.append(MetricLine(name, style.format(summary[key]), "", meaning))
    return lines


def trial_notices(summary: dict[str, Any]) -> list[Notice]:
    """What a run of trials ends by saying."""
    headline = "{counts[success]:,} of {trials:,} trials reached the goal in {arena}".format_map(summary)
    lines = ["Robot {robot}, {conditions} conditions, start {start}, backend {backend}".format_map(summary)]
    if (goal := summary["goal"]) != summary["task"]["arena"]["goal"]["center"]:
        lines[0] += ", random goals" if goal == "random" else ", goal ({:g}, {:g})".format(*goal)
    for name, value, interval, *_ in [("", "", "95% interval"), *metric_lines(summary)]:
        lines.append(f"  {name:<16}{value:>11}   {interval}".rstrip())
    return [
        Notice(headline + " (stopped early)" * summary["interrupted"], "headline"),
        Notice(
            "\n".join(
                lines + [*filter(None, [filter_text(summary)])] + [guidance_text(summary)] * summary["guided"]
            )
        ),
    ]


def filter_text(summary: dict[str, Any]) -> str | None:
    """How much of the success is the safety filter's, if there was one and it refused anything."""
    if not summary.get("refusals"):
        return None
    causes = ", ".join(f"{cause} ({count:,})" for cause, count in summary["refused_by"].items())
    helped = summary["counts"]["success"] - summary["unaided_successes"]
    return (
        f"The policy reached the goal without help in {summary['unaided_successes']:,} trials, and with the "
        f"safety filter's help in {helped:,}. Moves were refused by: {causes}. refusals.csv lists them."
    )


def guidance_text(summary: dict[str, Any]) -> str:
    """How much of a guided policy's success is the planner's."""
    words = "A planner that knows the map chose the routes."
    if not (follower := summary.get("follower")):
        return words
    where = "" if summary["backend"] == "builtin" else " in the built-in simulator"
    return (
        f"{words} With those, the hand-written follower reaches the goal in "
        f"{follower['counts']['success']:,} of the same {follower['trials']:,} trials{where}, without "
        "learning."
    )


def training_notices(trainer: Trainer, trained: Trained, path: Path) -> list[Notice]:
    """What a training ends by saying: the validation success and, if that is poor, the likely causes."""
    origin, score, is_dqn = trained.table.origin, trained.validation, trainer.algorithm == "dqn"
    kind, episodes = ("network", f" ({origin['episodes_done']:,} episodes)") if is_dqn else ("table", "")
    arena = "" if origin["arena"] else "--arena ARENA "
    ending = f"Stopped early, and kept the best {kind} so far," if trained.interrupted else "Trained"
    lines = [
        f"{ending} in {origin['seconds']:.1f} s and {origin['steps']:,} simulated actions{episodes}.",
        f"{kind.capitalize()}: {path} (its .json, log and learning curve are beside it)",
        f"Next: qnav evaluate {shlex.quote(path.as_posix())} {arena}--trials 10000",
    ]
    if trained.unrefined:
        lines.append(
            f"Plain {ALGORITHM_NAMES[trainer.algorithm]}, before refinement: {_success(trained.unrefined)}"
        )
    if trained.follower:
        lines.append(f"The hand-written follower, on the same routes: {_success(trained.follower)}")
    where = "" if origin["backend"] == "builtin" else " in the built-in simulator"
    validation = f"Validation success: {_success(score)} in {score.trials:,} fresh trials{where}"
    notices = [Notice("\n".join(lines)), Notice(validation, "headline")]
    if reasons := trainer.reasons_if_poor(trained):
        collided, timed_out = score.collisions / score.trials, score.timeouts / score.trials
        poor = f"This {kind} is poor: {collided:.1%} of trials hit a wall, and {timed_out:.1%} time out."
        notices += [Notice(poor, "warning"), *(Notice(f"- {reason}") for reason in reasons)]
    return notices


def _success(score: Score) -> str:
    low, high = (percent(end, score.trials) for end in wilson_interval(score.successes, score.trials))
    return f"{percent(score.success_rate, score.trials)} (95% interval {low} to {high})"


def deployment_text(robot: Robot, margin: float, predicted: dict[str, Any], folder: Path) -> str:
    """What is said before the physical robot begins. `margin` is the safety filter's."""
    lines = [
        f"  Robot {robot.label}: radius {robot.radius:g} m, step {robot.step:g} m, turn {robot.turn:g} rad. "
        f"The simulator predicts {percent(predicted['success_rate'], predicted['trials'])} success.",
        f"  The safety filter keeps the robot {1000 * margin:.0f} mm from every obstacle.",
    ]
    lines.append(f"Each trial is saved as it ends. If the run is cut off, repeat it with --out {folder}")
    return "\n".join(lines)
