"""The comparison's learning curves."""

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
    figure = Figure((11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(standings), sharex=True, sharey=True, squeeze=False)[0]
    for axes, standing in zip(panels, standings, strict=True):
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
        axes.set(title=standing.row.title, xscale="log", ylim=(-0.02, 1.02))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.tick_params("x", which="minor", bottom=False, labelbottom=False)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("greedy success")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("training actions", fontsize="medium")
    return figure
