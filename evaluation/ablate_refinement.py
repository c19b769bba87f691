"""Trains with each part of refinement left out in turn, and scores the tables on validation trials."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import typer
from joblib import Parallel, delayed

from qnav.learn.recipes import Refinement, make_recipe
from qnav.learn.table import Table
from qnav.learn.table_trainer import TableTrainer
from qnav.sim.simulator import greedy_policy
from qnav.task.generate import random_arena
from qnav.task.random_streams import Purpose, root_key
from qnav.task.task import Task

TRIALS = 100_000
FIRST_SEED = 11  # the benchmarks use 0 to 4
FULL = Refinement()
HARD = (1, 24, 1.8), (2, 40, 2.3), (3, 60, 2.8), (4, 18, 1.2, 0.18)  # arguments of `random_arena`


def generations(change: Callable[[Any], Any]) -> Refinement:
    return replace(FULL, generations=tuple(map(change, FULL.generations)))


def phases(**changes: Any) -> Refinement:
    return generations(lambda it: replace(it, phases=tuple(replace(phase, **changes) for phase in it.phases)))


WITHOUT = {
    "nothing": FULL,
    "the start from Q-learning": replace(FULL, temperature=math.inf),
    "first edge scale": replace(FULL, first_edge_scale=(1.0,) * 15),
    "edge gradient": phases(edge_rate=0.0),
    "mutation": replace(FULL, edge_spreads=(0.0,) * 15, front_spread=0.0, heading_spread=0.0),
    "population": generations(
        lambda it: replace(
            it, children=1, phases=tuple(replace(p, rounds=it.children * p.rounds) for p in it.phases)
        )
    ),
    "committed exploration": phases(committed=False),
    "progress reward": phases(progress_reward=0.0),
    "step cost": phases(step_cost=0.0),
    "affordable step cost": generations(lambda it: replace(it, affordable_failures=1.0)),
    "cheaper turns": replace(FULL, turn_cost=1.0),
    "bootstrapping": phases(trace_decay=1.0),
}


def measure(task: Task, settings: Refinement, seed: int) -> list[float]:
    """Nominal and rough failures in percent, and the steps and metres of a successful nominal trial."""
    trainer = TableTrainer(task, replace(make_recipe(), refinement=settings), seed, jobs=1)
    table = trainer.run().table
    assert isinstance(table, Table)
    policy, env = greedy_policy(table.values, table.bins.edges(), True), trainer.env
    nominal, rough = (
        env.score(policy, trials, root_key(Purpose.VALIDATION, seed), TRIALS)
        for trials in (env.nominal_trials, env.trials(0.0, {"rough": 1}))
    )
    route = np.divide([nominal.steps_to_goal, nominal.metres_to_goal], nominal.successes or math.nan)
    return [100 * (1 - nominal.success_rate), 100 * (1 - rough.success_rate), *route]


def main(
    parts: Annotated[list[str] | None, typer.Argument(help="[default: all]")] = None,
    seeds: int = 2,
    first_seed: int = FIRST_SEED,
    hard: bool = False,
) -> None:
    """Failures are the median and the worst over the runs. Steps and metres are means."""
    arenas: list[Any] = (
        [random_arena(*it) for it in HARD]
        if hard
        else ["obstacle12", "obstacle_hard", "kit_room", random_arena(0)]
    )
    tasks = [Task.load(arena, "kit" if arena == "kit_room" else None) for arena in arenas]
    runs = list(itertools.product(tasks, range(first_seed, first_seed + seeds)))
    print("| Left out | Nominal failures % | Rough failures % | Steps | Metres |\n|---|---|---|---|---|")
    for part in parts or WITHOUT:
        found = np.array(Parallel(-1)(delayed(measure)(task, WITHOUT[part], seed) for task, seed in runs))
        nominal, rough = (f"{np.median(it):.3f}, {it.max():.3f}" for it in found.T[:2])
        steps, metres = np.nanmean(found[:, 2:], axis=0)
        print(f"| {part} | {nominal} | {rough} | {steps:.1f} | {metres:.3f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
