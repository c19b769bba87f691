"""The learning curve of a classic problem."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from qnav.task.drawing import BLUE
from qnav.task.state import Floats


def draw_learning_curve(log: Floats, title: str, path: Path) -> None:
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
