"""Measures the classic problems with their default settings, and prints the tables of docs/benchmarks.md."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from qnav.classics import Lander, load
from qnav.classics.learning import ClassicLearner
from qnav.common.choices import ALGORITHM_NAMES

GRID_SEEDS = 100
GYM_IDS = "FrozenLake-v1", "FrozenLake8x8-v1", "Taxi", "CliffWalking"

Summary = dict[str, Any]
CLAIMS: list[tuple[str, str | None, str, Callable[[Summary], bool]]] = [
    ("gridworld", None, "8 steps and a return of 93", lambda run: (run["steps"], run["return"]) == (8, 93)),
    ("gardenpath", "outcome", "reaches the goal", lambda run: run["reaches_goal"]),
    ("gardenpath", "shaped", "reaches the goal", lambda run: run["reaches_goal"]),
    ("gardenpath", "feedback", "loops for +14 a lap", lambda run: run["lap_reward"] == 14),
]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def grids() -> None:
    header(
        "Problem",
        "Optimal value",
        "The learned route",
        "Q-learning",
        "SARSA",
        "Q-learning's route is optimal",
    )
    for name, reward, claim, holds in CLAIMS:
        runs = []
        for algo in ALGORITHM_NAMES:
            problem = load(name, reward=reward, algo=algo)
            runs.append([problem.train(seed).summary for seed in range(GRID_SEEDS)])
        shares = [sum(map(holds, of_algo)) for of_algo in runs]
        optimal = sum(run["optimal_from_start"] for run in runs[0])
        row(f"`{reward or name}`", f"{runs[0][0]['optimal_value']:.4f}", claim, *shares, optimal)


def lander(seeds: int) -> None:
    header("Lander", "Seeds that land from the standard start", "Random starts landed, %", "Training s")
    recipes = {
        "Default": Lander(),
        "Default, SARSA": Lander(algo="sarsa"),
        "Published": Lander("published"),
        "Published, for as many steps as the default": Lander("published", steps=Lander().settings.steps),
    }
    for name, problem in recipes.items():
        runs = [problem.train(seed).summary for seed in range(seeds)]
        row(
            name,
            f"{sum(run['success_rate'] for run in runs):.0f} of {seeds}",
            span([100 * run["success_rate_random"] for run in runs], ".1f"),
            span([run["training"]["seconds"] for run in runs], ".1f"),
        )


def numpy_rate(env_id: str, steps: int = 50_000) -> float:
    """Steps per CPU second of Q-learning as it is usually written."""
    env, rng = gymnasium.make(env_id), np.random.default_rng(0)
    states, actions = (gymnasium.spaces.flatdim(space) for space in (env.observation_space, env.action_space))
    q, (state, _) = np.zeros((states, actions)), env.reset(seed=0)
    started = time.process_time()
    for _ in range(steps):
        action = int(rng.integers(actions) if rng.random() < 0.1 else q[state].argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        target = float(reward) + (0.0 if terminated else 0.99 * q[after].max())
        q[state, action] += 0.1 * (target - q[state, action])
        state = env.reset()[0] if terminated or truncated else after
    return steps / (time.process_time() - started)


def gym_ids(seeds: int) -> None:
    shortfalls = (f"{name} short by %" for name in ALGORITHM_NAMES.values())
    header("Id", "Optimal value", *shortfalls, "Steps per CPU second", "numpy loop over `step`", "Ratio")
    for env_id in GYM_IDS:
        gaps = []
        for algo in ALGORITHM_NAMES:
            problem = load(env_id, algo=algo)
            runs = [problem.train(seed).summary for seed in range(seeds)]
            optimum = runs[0]["optimal_value"]
            gaps.append(span([100 * abs(run["learned_value"] / optimum - 1) for run in runs], ".2f"))
        problem = load(env_id)
        learner, started = ClassicLearner(problem.source, problem.settings), time.process_time()
        rate = learner.run().steps / (time.process_time() - started)
        peer = numpy_rate(problem.name)
        speeds = f"{rate / 1e6:.1f} million", f"{peer:,.0f}", f"{rate / peer:.0f}"
        row(f"`{problem.name}`", f"{optimum:.4f}", *gaps, *speeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="for the lander and the Gymnasium ids")
    count = parser.parse_args().seeds
    grids()
    lander(count)
    gym_ids(count)
