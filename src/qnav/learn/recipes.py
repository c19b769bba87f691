"""Every setting of training, and the three recipes. docs/training.md explains the stages."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from qnav.errors import QnavError, check_choice, real_number, whole_number
from qnav.task.robot import Conditions
from qnav.task.rules import Reward
from qnav.task.state import Floats, Ints

Algorithm = Literal["qlearning", "sarsa"]
RecipeName = Literal["best", "plain", "classic"]

ALGORITHM_NAMES = {"qlearning": "Q-learning", "sarsa": "SARSA"}
MAX_EPISODES = 100_000_000
MAX_EFFORT = 1_000.0


def falling(first: float, last: float, shares: Floats) -> Floats:
    """A rate that moves geometrically from `first` to `last`, at these shares of the way."""
    return first * np.power(last / first, shares)


def decaying(first: float, decay: float, floor: float, episodes: Ints) -> Floats:
    """A rate that is multiplied by `decay` after each episode, down to `floor`."""
    return np.maximum(first * np.power(decay, episodes), floor)


@dataclass(frozen=True)
class Temporal:
    """A run of Q-learning or SARSA. The defaults are the classic recipe."""

    algorithm: Algorithm = "qlearning"
    episodes: int = 1_500
    gamma: float = 0.99
    alpha: tuple[float, float] = (0.1, 0.1)  # at the first episode and the last, falling geometrically
    epsilon: float = 1.0  # in the first episode
    epsilon_decay: float = 0.995  # per episode
    epsilon_floor: float = 0.05
    anywhere: float = 0.0  # the share of episodes that do not start in the start box
    conditions: dict[Conditions, float] = field(default_factory=lambda: {"nominal": 1.0})
    reward: Reward = field(default_factory=Reward)

    def alphas(self, episodes: Ints) -> Floats:
        return falling(*self.alpha, episodes / max(self.episodes - 1, 1))

    def epsilons(self, episodes: Ints) -> Floats:
        return decaying(self.epsilon, self.epsilon_decay, self.epsilon_floor, episodes)


@dataclass(frozen=True)
class Phase:
    """Some rounds of soft policy iteration on one table."""

    rounds: int
    actions: int  # simulated in each round, roughly
    anywhere: float
    committed: bool  # explore by whole tables, so that chance does not hide a loop
    collision: float  # the reward; the goal pays 1
    timeout: float
    hurry: float  # what the drives of the shortest way cost together, times the success rate
    progress: float  # the reward for covering the start's whole shortest path, times the failure rate
    trace_decay: float  # lambda of generalised advantage estimation
    rate: float  # change of preference per unit of advantage
    forgetting: float  # the share of each preference lost in a round, which keeps rivals in play
    floor: float  # of a preference, below the best of its row
    edge_rate: float  # how far the edges follow their gradient, in probe sizes; 0 holds them still


@dataclass(frozen=True)
class Generation:
    """Copies of the best tables so far, their edges shaken, are refined side by side and ranked."""

    parents: int
    children: int
    shake: float  # 1 is as much as the best edges differ between arenas
    phases: tuple[Phase, ...]
    ranking_actions: int
    affordable_failures: float  # if the best table so far fails more often, the phases hurry less


_EXPLORE = Phase(
    rounds=65,
    actions=80_000,
    anywhere=0.5,
    committed=False,
    collision=-2.5,
    timeout=-1.5,
    hurry=0.62,
    progress=6.0,
    trace_decay=0.93,
    rate=12.0,
    forgetting=0.01,
    floor=-6.0,
    edge_rate=0.3,
)
_COMMIT = replace(
    _EXPLORE,
    rounds=50,
    actions=150_000,
    anywhere=0.1,
    committed=True,
    collision=-4.5,
    timeout=-3.0,
    hurry=0.5,
    trace_decay=0.92,
    rate=16.0,
    forgetting=0.02,
    floor=-10.0,
)
_FOCUS = replace(
    _COMMIT,
    actions=400_000,
    anywhere=0.06,
    collision=-6.0,
    timeout=-5.0,
    hurry=0.42,
    rate=22.0,
    forgetting=0.01,
    edge_rate=0.15,
)
_SETTLE = replace(_FOCUS, rounds=15, actions=800_000, forgetting=0.005, edge_rate=0.0)
_SCREEN = (_EXPLORE, replace(_COMMIT, rounds=30, actions=120_000))
_ADAPT = (replace(_EXPLORE, rounds=30, anywhere=0.25), _COMMIT)


@dataclass(frozen=True)
class Refinement:
    generations: tuple[Generation, ...] = (
        Generation(1, 28, 1.1, _SCREEN, 400_000, 1.0),
        Generation(5, 10, 0.6, _ADAPT, 700_000, 0.008),
        Generation(3, 8, 0.4, _ADAPT, 1_000_000, 0.007),
        Generation(4, 4, 0.0, (_FOCUS,), 2_500_000, 0.006),
        Generation(2, 4, 0.0, (_FOCUS, _SETTLE), 6_000_000, 0.0045),
    )
    effort: float = 1.0  # multiplies the rounds of every phase
    conditions: dict[Conditions, float] = field(
        default_factory=lambda: {"exact": 0.15, "nominal": 0.35, "rough": 0.5}
    )
    ranking_anywhere: float = 0.05
    ranking_failure: float = 12.0  # what a failed trial costs, on the scale of `hurry`


@dataclass(frozen=True)
class Recipe:
    name: RecipeName
    fitted_edges: bool
    keep_turning: bool
    temporal: Temporal
    refinement: Refinement | None
    head_start: Temporal | None = (
        None  # run first, in the built-in simulator, when `temporal` is on a slow body
    )

    def as_dict(self) -> dict[str, Any]:
        settings = asdict(self)
        for stage in filter(None, (settings["temporal"], settings["head_start"])):
            stage["reward"] = stage["reward"]._asdict()
        return settings


def make_recipe(
    name: RecipeName = "best",
    algorithm: Algorithm = "qlearning",
    episodes: int | None = None,
    effort: float = 1.0,
) -> Recipe:
    check_choice("recipe", name, get_args(RecipeName))
    check_choice("algorithm", algorithm, get_args(Algorithm))
    if episodes is not None:
        episodes = whole_number("Episodes", episodes, 1, MAX_EPISODES)
    if not 0 < real_number("Effort", effort) <= MAX_EFFORT:
        raise QnavError(f"Effort must be above 0 and at most {MAX_EFFORT:g}, not {effort:g}.")
    if effort != 1 and name != "best":
        raise QnavError(
            f"Effort sets the length of refinement, which '{name}' lacks. Set the episodes instead."
        )
    if name == "classic":
        return Recipe(name, False, False, Temporal(algorithm, episodes or Temporal.episodes), None)
    episodes = episodes or 40_000
    temporal = Temporal(
        algorithm,
        episodes,
        alpha=(0.1, 0.002),
        epsilon_decay=0.02 ** (5 / episodes),  # reaches the floor a fifth of the way in
        epsilon_floor=0.02,
        anywhere=0.5,
        conditions={"exact": 0.1, "nominal": 0.45, "rough": 0.45},
    )
    return Recipe(name, True, True, temporal, Refinement(effort=float(effort)) if name == "best" else None)


def make_body_recipe(recipe: Recipe, episodes: int | None, from_zeros: bool) -> Recipe:
    """For a slow body, on which `plain` from zeros would take days: by default it only goes on from there."""
    if recipe.refinement:
        raise QnavError(
            "The recipe 'best' needs far more actions than any but the built-in simulator can play. "
            "Use 'plain' here, or train with 'best' there and evaluate here."
        )
    if from_zeros or recipe.name == "classic":
        return recipe
    algorithm = recipe.temporal.algorithm
    length = recipe.temporal.episodes if episodes else 200
    gently = Temporal(algorithm, length, alpha=(0.002, 0.002), epsilon=0.02, epsilon_floor=0.02)
    return replace(recipe, temporal=gently, head_start=make_recipe("plain", algorithm).temporal)
