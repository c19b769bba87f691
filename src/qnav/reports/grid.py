"""Pictures of a table whose states are the cells of a map: its arrows, and its values as wedges."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from qnav.common.files import OutputFolder
from qnav.reports.arena import BLUE, FLOOR, GREEN, INK, ORANGE, PURPLE, RED
from qnav.task.state import Flags, Floats

_FILLS = {".": to_rgba(FLOOR), "#": to_rgba(INK)} | {
    symbol: to_rgba(colour, 0.45) for symbol, colour in zip("SGH", (ORANGE, GREEN, RED), strict=True)
}
_SHADES = LinearSegmentedColormap.from_list("q", ["#ffffd9", "#a5dcb7", "#4aa8d8"])  # pale enough for ink
_OTHER_FILL = to_rgba(PURPLE, 0.4)
_ROOM_FOR_SYMBOLS, _ROOM_FOR_VALUES = 25, 64  # points across a cell


@dataclass(frozen=True)
class GridPicture:
    """A cell's centre is at its column and its row, counted from 1 at the bottom left."""

    name: str
    symbols: NDArray[np.str_]  # by line from the top, and column
    directions: Sequence[Sequence[int]]  # by action: lines down, and columns to the right
    numbered: bool  # whether cells show their state's number, in place of rows and columns

    def draw(
        self, q: Floats, in_play: Flags, wrong: Flags, route: list[int], output: OutputFolder, stem: str
    ) -> None:
        """Both pictures. A move is chosen in the states `in_play`, and is not optimal in the `wrong` ones."""
        for kind, title in ("policy", "greedy policy"), ("q_values", "Q-values"):
            figure, axes = self._figure(f"{self.name}: {title}")
            if kind == "q_values":
                self._wedges(figure, axes, q, in_play)
            keys = self._route(axes, route) + self._arrows(axes, q, in_play, wrong, kind == "policy")
            figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
            figure.savefig(output.path(f"{stem}_{kind}.png"), dpi=110)

    @property
    def _cell_points(self) -> float:
        longest = max(self.symbols.shape)
        return float(min(72 * min(max(longest, 4), 12) / longest, 96))

    @property
    def _centres(self) -> Floats:
        lines, columns = np.indices(self.symbols.shape, float).reshape(2, -1)
        return np.column_stack([columns + 1, len(self.symbols) - lines])

    @property
    def _headings(self) -> Floats:
        return np.array([(right, -down) for down, right in self.directions], float)

    def _figure(self, title: str) -> tuple[Figure, Axes]:
        rows, columns = self.symbols.shape
        inches = self._cell_points / 72
        figure = Figure((max(columns * inches + 1.4, 5.4), rows * inches + 1.3), layout="compressed")
        axes = figure.add_subplot()
        axes.set_title(title, parse_math=False)
        symbols = self.symbols.ravel().tolist()
        fills = np.reshape([_FILLS.get(symbol, _OTHER_FILL) for symbol in symbols], (rows, columns, 4))
        axes.imshow(fills, extent=(0.5, columns + 0.5, 0.5, rows + 0.5), interpolation="nearest")
        if self.numbered:
            axes.set(xticks=[], yticks=[])
        else:
            axes.set(xlabel="column", ylabel="row")
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if self._cell_points >= _ROOM_FOR_SYMBOLS:
            axes.hlines(np.arange(rows) + 0.5, 0.5, columns + 0.5, INK, linewidth=0.8)
            axes.vlines(np.arange(columns) + 0.5, 0.5, rows + 0.5, INK, linewidth=0.8)
            for state, (symbol, (x, y)) in enumerate(zip(symbols, self._centres, strict=True)):
                if words := f"{state if self.numbered else ''} {symbol.strip('.#')}".strip():
                    axes.text(x - 0.46, y + 0.45, words, va="top", size=8, weight="bold", parse_math=False)
        return figure, axes

    def _wedges(self, figure: Figure, axes: Axes, q: Floats, in_play: Flags) -> None:
        states, actions = np.nonzero(in_play[:, None] & np.isfinite(q))
        centres, ahead, values = self._centres[states], self._headings[actions] / 2, q[states, actions]
        aside = ahead[:, ::-1]
        corners = np.stack([centres, centres + ahead + aside, centres + ahead - aside], axis=1)
        edge = 0.6 if self._cell_points >= _ROOM_FOR_SYMBOLS else 0
        wedges = PolyCollection(
            list(corners), array=values, cmap=_SHADES, edgecolors="white", linewidths=edge
        )
        figure.colorbar(axes.add_collection(wedges), label="Q")
        if self._cell_points >= _ROOM_FOR_VALUES:
            beside_route = np.abs(aside) * 0.22
            for (x, y), value in zip(
                centres + 0.66 * ahead + beside_route * (1.5, -0.9), values, strict=True
            ):
                axes.text(x, y, f"{round(value, 2) + 0:.3g}", ha="center", va="center", size=6.5, zorder=5)

    def _route(self, axes: Axes, route: list[int]) -> list[Line2D]:
        if not route:
            return []
        width = max(self._cell_points / 12, 2)
        return axes.plot(*self._centres[route].T, color=ORANGE, linewidth=width, alpha=0.6, label="route")

    def _arrows(self, axes: Axes, q: Floats, in_play: Flags, wrong: Flags, large: bool) -> list[Line2D]:
        keys = []
        for chosen, colour, words in (~wrong, BLUE if large else INK, "optimal"), (wrong, RED, "not optimal"):
            if len(states := np.flatnonzero(in_play & chosen)):
                length = 0.5 if large else 0.32
                axes.quiver(
                    *self._centres[states].T,
                    *self._headings[q[states].argmax(axis=1)].T,
                    color=colour,
                    pivot="middle",
                    units="xy",
                    scale=1 / length,
                    width=length / 10,
                    zorder=4,
                )
                keys.append(Line2D([], [], color=colour, marker=">", label=words))
        return keys
