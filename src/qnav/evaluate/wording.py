"""The metrics as people read them, for the terminal and the report alike."""

import math
from typing import Any, NamedTuple


class MetricLine(NamedTuple):
    name: str
    value: str
    interval: str
    meaning: str


_RATES = {
    "success": ("Success", "reached the goal"),
    "collision": ("Collisions", "touched a wall"),
    "timeout": ("Timeouts", "ran out of actions"),
    "loop": ("Loops", "timeouts that kept coming back to one pose"),
    "stopped": ("Stopped", "the safety stop refused a move"),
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
