"""Learning curves, of the robot and of the classic problems."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from qnav.learn.trainer import LogRow
from qnav.reports.arena import BLUE, GREEN, ORANGE
from qnav.task.state import Floats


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


def draw_classic_curve(log: Floats, title: str, path: Path) -> None:
    """From the rows of the training log."""
    episodes, _, returns, lengths, *_ = log.T
    figure = Figure((9, 3.6), layout="constrained")
    figure.suptitle(title, parse_math=False)
    earlier = np.maximum(np.arange(len(log)) - len(log) // 25, 0)
    for axes, name, values in zip(
        figure.subplots(1, 2), ("Return", "Steps"), (returns, lengths), strict=True
    ):
        sums = np.append(0, values.cumsum())
        moving = (sums[1:] - sums[earlier]) / (np.arange(1, len(log) + 1) - earlier)
        axes.plot(episodes, values, ".", color=BLUE, alpha=0.3, markersize=3, markeredgewidth=0.5)
        axes.plot(episodes, moving, color=BLUE, label="moving average")
        axes.set(xlabel="episodes", ylabel=f"{name} per episode")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=110)
