"""The comparison's learning curves."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from qnav.compare.standings import Standing
from qnav.task.drawing import BLUE, GREEN, INK, ORANGE, PURPLE, RED

_COLOURS = {
    "classic": INK,
    "longer": PURPLE,
    "edges": "#56b4e9",
    "qlearning": BLUE,
    "sarsa": ORANGE,
    "dqn": RED,
    "default": GREEN,
}


def curves_picture(standings: list[Standing]) -> Figure:
    """A panel for each row, on the same axes, with a line for each seed."""
    columns = min(len(standings), 3)
    rows = math.ceil(len(standings) / columns)
    figure = Figure((11, 0.5 + 2.5 * rows), layout="constrained")
    # The start, in which nothing has been learned yet, would take up half of a logarithmic axis.
    ends = [run.curve[-1][0] for standing in standings for run in standing.runs]
    limits = min(ends) / 20, max(ends) * 1.3
    for place, standing in enumerate(standings):
        axes = figure.add_subplot(rows, columns, place + 1)
        for seed, run in enumerate(standing.runs):
            alpha, width = (1.0, 1.6) if seed == standing.middle_seed else (0.3, 0.8)
            marker = "." if len(run.curve) == 1 else ""
            axes.plot(
                *np.transpose(run.curve),
                marker=marker,
                color=_COLOURS[standing.row.name],
                alpha=alpha,
                linewidth=width,
            )
        axes.set(title=standing.row.title, xscale="log", xlim=limits, ylim=(-0.02, 1.02))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)
        axes.grid(alpha=0.3)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel("greedy success", fontsize="medium")
    figure.supxlabel("training actions", fontsize="medium")
    return figure
