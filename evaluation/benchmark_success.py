"""Trains with several seeds, scores each table on the evaluation trials, and prints a Markdown table."""

import itertools
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from qnav.api import evaluate, train
from qnav.common.choices import Conditions, RecipeName, Start, UpdateRule
from qnav.task.arena import Arena
from qnav.task.generate import random_arena

SHIPPED = {"no_obstacle": None, "obstacle12": None, "obstacle_hard": None, "kit_room": "kit"}
SETTINGS: list[tuple[Conditions, Start]] = [
    ("nominal", "zone"),
    ("exact", "zone"),
    ("rough", "zone"),
    ("nominal", "anywhere"),
]
FIRST_FRESH_ARENA = 1_000  # the recipe was tuned on lower seeds


def measure(arena: Arena | str, robot: str | None, trials: int, **options: Any) -> list[float | None]:
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        train(arena, folder, robot=robot, **options)
        seconds = time.process_time() - began
        table = next(Path(folder).glob("*.npy"))
        scores = [evaluate(table, folder, trials=trials, conditions=c, start=start) for c, start in SETTINGS]
    efficiency = scores[0]["path_efficiency"]
    rates = [100 * score["success_rate"] for score in scores]
    return [*rates, scores[0]["mean_steps"], efficiency and 100 * efficiency, seconds]


def print_row(name: str, runs: Iterable[list[float | None]]) -> None:
    cells = []
    for column, digits in zip(zip(*runs, strict=True), (3, 3, 2, 2, 1, 1, 0), strict=True):
        values = [value for value in column if value is not None]
        ends = [f"{end(values):.{digits}f}" for end in (min, max) if values]
        cells.append(" to ".join(end for end, _ in itertools.groupby(ends)) or "none")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(
    seeds: Annotated[int, typer.Option(min=1, help="Training seeds for each arena.")] = 5,
    fresh: Annotated[int, typer.Option(help="Generated 12-wall arenas, which take the seeds in turn.")] = 20,
    fresh_seeds: Annotated[int, typer.Option(help="How many of the seeds each of those takes.")] = 1,
    trials: int = 100_000,
    recipe: RecipeName = "best",
    algo: UpdateRule = "qlearning",
) -> None:
    """Each cell runs from the least to the greatest over the runs."""
    options = {"recipe": recipe, "algo": algo}
    print("| Arena | Nominal % | Exact % | Rough % | Anywhere % | Steps | Efficiency % | Training, CPU s |")
    print("|---" * 8 + "|")
    for name, robot in SHIPPED.items():
        print_row(f"`{name}`", (measure(name, robot, trials, seed=seed, **options) for seed in range(seeds)))
    if fresh:
        arenas = (random_arena(FIRST_FRESH_ARENA + number) for number in range(fresh))
        runs = (
            measure(arena, None, trials, seed=(number + more) % seeds, **options)
            for number, arena in enumerate(arenas)
            for more in range(fresh_seeds)
        )
        print_row(f"{fresh} generated", runs)


if __name__ == "__main__":
    typer.run(main)
