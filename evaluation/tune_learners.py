"""Gives plain Q-learning, plain SARSA and DQN the same search: two discounts by two learning rates.

It trains on generated arenas and scores by validation, so no evaluation trial plays a part.
"""

from dataclasses import replace
from itertools import product

from qnav.dqn.settings import make_dqn_recipe
from qnav.dqn.trainer import DqnTrainer
from qnav.learn.recipes import make_recipe
from qnav.learn.table_trainer import TableTrainer
from qnav.task.generate import random_arena
from qnav.task.task import Task

ARENA_SEEDS = (0, 1)
GAMMAS = (0.99, 0.97)
TABLE_ALPHAS = ((0.1, 0.002), (0.03, 0.0006))
DQN_ALPHAS = ((1e-3, 5e-5), (3e-4, 1.5e-5))
DQN_ACTIONS = 300_000  # less than its default, to save time


def report(
    name: str, gamma: float, alpha: tuple[float, float], runs: list[TableTrainer] | list[DqnTrainer]
) -> None:
    rates = [run.run().validation.success_rate for run in runs]
    each = ", ".join(f"{rate:.2%}" for rate in rates)
    print(
        f"{name:<10} gamma {gamma}, alpha from {alpha[0]:<7g} {sum(rates) / len(rates):.2%} ({each})",
        flush=True,
    )


def main() -> None:
    tasks = [Task.load(random_arena(seed)) for seed in ARENA_SEEDS]
    for plain in make_recipe("plain", "qlearning"), make_recipe("plain", "sarsa"):
        for gamma, alpha in product(GAMMAS, TABLE_ALPHAS):
            recipe = replace(plain, temporal=replace(plain.temporal, gamma=gamma, alpha=alpha))
            report(plain.temporal.algorithm, gamma, alpha, [TableTrainer(task, recipe) for task in tasks])
    for gamma, alpha in product(GAMMAS, DQN_ALPHAS):
        settings = replace(make_dqn_recipe(), gamma=gamma, alpha=alpha, actions=DQN_ACTIONS)
        report("dqn", gamma, alpha, [DqnTrainer(task, settings) for task in tasks])


if __name__ == "__main__":
    main()
