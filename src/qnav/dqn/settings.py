"""Every setting of DQN. docs/comparison.md says how they were chosen."""

from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from qnav.common.choices import Conditions
from qnav.common.errors import QnavError
from qnav.learn.recipes import falling, make_recipe
from qnav.task.rules import Reward

DQN_MODULE = "stable_baselines3"


@dataclass(frozen=True)
class DqnRecipe:
    """Every setting of a DQN run."""

    # The problem, which `make_dqn_recipe` takes from the tables' plain recipe.
    anywhere: float
    conditions: dict[Conditions, float]
    reward: Reward
    keep_turning: bool

    algorithm: str = field(default="dqn", init=False)
    actions: int = 1_000_000  # the run's length, so that it takes about as long in any arena
    episodes: int | None = None  # if given, the length instead
    hidden: tuple[int, ...] = (256, 384, 128)  # 150,020 weights and biases
    gamma: float = 0.99
    alpha: tuple[float, float] = (1e-3, 5e-5)  # Adam's, at the start and the end, falling geometrically
    epsilon_floor: float = 0.02
    exploring_share: float = 0.2  # of the run, over which epsilon falls geometrically from 1
    lanes: int = 32  # episodes played side by side, with one gradient step for each action of them all
    batch: int = 128
    memory: int = 300_000  # transitions kept for replay
    warm_up: int = 5_000  # random actions before the first gradient step
    target_interval: int = 100  # gradient steps between copies to the target network

    def share_done(self, episodes: int, actions: int) -> float:
        return min(episodes / self.episodes if self.episodes else actions / self.actions, 1.0)

    def alpha_at(self, share: float) -> float:
        return float(falling(*self.alpha, np.asarray(share)))

    def epsilon_at(self, share: float) -> float:
        return float(self.epsilon_floor ** min(share / self.exploring_share, 1.0))

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "reward": self.reward._asdict()}


def make_dqn_recipe(episodes: int | None = None) -> DqnRecipe:
    """DQN on the problem of the tables' `plain` recipe."""
    plain = make_recipe("plain", episodes=episodes)
    problem = plain.temporal
    length = problem.episodes if episodes else None
    return DqnRecipe(
        problem.anywhere, problem.conditions, problem.reward, plain.keep_turning, episodes=length
    )


def how_to_install(place: str) -> str:
    """The words for a computer or a worker that lacks DQN's libraries."""
    return f'DQN needs stable-baselines3 on {place}. There, in qnav\'s folder, run: pip install ".[dqn]"'


def require_dqn() -> None:
    """Refuse, with the install command, unless DQN's libraries are here."""
    if not find_spec(DQN_MODULE):
        raise QnavError(how_to_install("this computer"))
