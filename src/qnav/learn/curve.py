"""The learning curve."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from qnav.learn.monitor import LogRow
from qnav.task.drawing import BLUE, GREEN, ORANGE


def draw_learning_curve(log: list[LogRow], name: str, path: Path) -> None:
    """Success and reward through the first stage, and beside them the failures through refinement."""
    first = [row for row in log if row.stage == log[0].stage]
    refined = log[len(first) :]
    figure = Figure((12 if refined else 8, 3.8), layout="constrained")
    success, reward, *rest = figure.subplots(1, 3 if refined else 2)
    steps = [row.steps for row in first]

    success.plot(steps, [row.greedy_success for row in first], ".-", color=BLUE, label="greedy")
    success.plot(steps, [row.exploring_success for row in first], color=ORANGE, label="while exploring")
    success.set(title=f"{name}: success", ylim=(-0.02, 1.02))
    success.yaxis.set_major_formatter(PercentFormatter(1))
    success.legend()
    reward.plot(steps, [row.mean_reward for row in first], color=ORANGE)
    reward.set(title=f"{name}: reward per episode")
    for axes in rest:
        axes.plot(
            [row.steps for row in refined], [1 - row.greedy_success for row in refined], "o-", color=GREEN
        )
        axes.set(title="Refinement: failures of the best table", xlim=(0, None), ylim=(0, None))
        axes.set_ylabel("greedy, in mixed conditions")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=2))
    for axes in figure.axes:
        axes.set_xlabel("simulated actions")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
