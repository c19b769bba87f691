"""Every setting of training, and the three recipes. All are saved with each table.

docs/training.md explains the recipes, and docs/refinement.md the numbers of refinement.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_args

import numpy as np

from qnav.common.choices import Conditions, RangeModel, RecipeName, UpdateRule
from qnav.common.errors import QnavError, check_choice, real_number, whole_number
from qnav.task.robot import Robot
from qnav.task.rules import Reward
from qnav.task.state import Floats, Ints

MAX_EPISODES = 100_000_000
MAX_EFFORT = 1_000.0


def falling(first: float, last: float, shares: Floats) -> Floats:
    """A rate that moves geometrically from `first` to `last`, at these shares of the way."""
    return first * np.power(last / first, shares)


def decaying(first: float, decay: float, floor: float, episodes: Ints) -> Floats:
    """A rate that is multiplied by `decay` after each episode, down to `floor`."""
    return np.maximum(first * np.power(decay, episodes), floor)


@dataclass(frozen=True)
class TDSettings:
    """A run of Q-learning or SARSA. The defaults are the classic recipe."""

    algorithm: UpdateRule = "qlearning"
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
    """Some rounds of policy search on one table."""

    rounds: int
    actions: int  # simulated in each round, roughly
    anywhere: float  # the share of episodes that do not begin in the start box
    committed: bool  # draw each state's action once an episode, so that chance does not hide a loop
    collision_reward: float
    timeout_reward: float
    step_cost: float  # of all the shortest path's drives together, times the success rate
    progress_reward: float  # for covering the whole shortest path, times the failure rate
    trace_decay: float  # lambda of generalised advantage estimation
    step_size: float  # eta: the change of preference for each unit of advantage
    least_preference: float  # below the best of its row
    edge_rate: float  # how far the edges follow their gradient, in probe sizes; 0 holds them still


@dataclass(frozen=True)
class Generation:
    """Copies of the best tables so far have their edges mutated, are refined side by side, and are ranked."""

    parents: int
    children: int
    mutation_scale: float  # 1 is as much as the best edges differ between arenas
    phases: tuple[Phase, ...]
    ranking_actions: int
    affordable_failures: float  # if the best table so far fails more often, the step cost is lowered


_EXPLORE = Phase(
    rounds=65,
    actions=80_000,
    anywhere=0.5,
    committed=False,
    collision_reward=-2.5,
    timeout_reward=-1.5,
    step_cost=0.62,
    progress_reward=6.0,
    trace_decay=0.93,
    step_size=12.0,
    least_preference=-6.0,
    edge_rate=0.3,
)
_COMMIT = replace(
    _EXPLORE,
    rounds=50,
    actions=150_000,
    anywhere=0.1,
    committed=True,
    collision_reward=-4.5,
    timeout_reward=-3.0,
    step_cost=0.5,
    trace_decay=0.92,
    step_size=16.0,
    least_preference=-10.0,
)
_FOCUS = replace(
    _COMMIT,
    actions=400_000,
    anywhere=0.06,
    collision_reward=-6.0,
    timeout_reward=-5.0,
    step_cost=0.42,
    step_size=22.0,
    edge_rate=0.15,
)
_SETTLE = replace(_FOCUS, rounds=15, actions=800_000, edge_rate=0.0)
_SCREEN = (_EXPLORE, replace(_COMMIT, rounds=30, actions=120_000))
_ADAPT = (replace(_EXPLORE, rounds=30, anywhere=0.25), _COMMIT)


@dataclass(frozen=True)
class Refinement:
    """The default recipe's second stage. Tuples of 15 are in the order of `Bins.edges()`."""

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
    # The start, from Q-learning's table.
    temperature: float = 0.05  # Q-values are divided by this to give preferences
    reopened_preference: float = -4.0  # the least after a mutation, so each action is tried once in 55 visits
    first_edge_scale: tuple[float, ...] = (*[1.0] * 9, 1.27, 1.22, 0.93, 1.05, 0.93, 1.05)
    first_episode_divisor: float = 3.0  # an episode is first guessed to last the usual step limit over this
    # The reward.
    goal_reward: float = 1.0
    turn_cost: float = 0.52  # of a drive's cost: a turn takes as long, but does not lengthen the route
    least_drives_divisor: float = 6.0  # the shortest path counts as at least the usual step limit over this
    failure_smoothing: float = 0.2  # the weight of the latest round in the failure rate
    least_affordable_share: float = 0.3  # the step cost is multiplied by at least the square of this
    # The updates.
    value_step_size: float = 0.7
    value_pseudo_count: float = 5.0
    probe_pairs: int = 16
    probe_sizes: tuple[float, float, float] = (0.0135, 0.06, 0.075)  # in journeys, radians and strides
    # A mutation. A side's near edge is much the same in every arena, and its far edge tells places apart.
    edge_spreads: tuple[float, ...] = (0.2, 0.2, *[0.0] * 7, 0.11, 0.11, 0.05, 0.25, 0.05, 0.25)
    front_spread: float = 0.2  # of both front edges together
    heading_spread: float = math.pi / 8
    # The ranking.
    ranking_anywhere: float = 0.05
    ranking_failure: float = 12.0  # what a failed trial costs, on the scale of `step_cost`

    def rounds_of(self, phase: Phase) -> int:
        return math.ceil(phase.rounds * self.effort)

    def actions_of(self, generation: Generation) -> int:
        return generation.children * sum(self.rounds_of(phase) * phase.actions for phase in generation.phases)

    @property
    def planned_actions(self) -> int:
        return sum(map(self.actions_of, self.generations))


@dataclass(frozen=True)
class Recipe:
    """A whole run: its edges, its Q-learning or SARSA, and perhaps refinement."""

    name: RecipeName
    fitted_edges: bool
    keep_turning: bool
    temporal: TDSettings
    refinement: Refinement | None
    head_start: TDSettings | None = None  # run first in the built-in simulator, for a slow backend
    guided: bool = False
    ranges: RangeModel = "ideal"

    def as_dict(self) -> dict[str, Any]:
        settings = asdict(self)
        del settings["guided"], settings["ranges"]  # a table's .json has them beside the settings
        for stage in filter(None, (settings["temporal"], settings["head_start"])):
            stage["reward"] = stage["reward"]._asdict()
        return settings


def make_recipe(
    name: RecipeName = "best",
    algorithm: UpdateRule = "qlearning",
    episodes: int | None = None,
    effort: float = 1.0,
    ranges: RangeModel = "ideal",
) -> Recipe:
    """A named recipe. `episodes` sets the length of its first stage, and `effort` that of refinement."""
    check_choice("recipe", name, get_args(RecipeName))
    check_choice("algorithm", algorithm, get_args(UpdateRule))
    if episodes is not None:
        episodes = whole_number("Episodes", episodes, 1, MAX_EPISODES)
    if not 0 < real_number("Effort", effort) <= MAX_EFFORT:
        raise QnavError(f"Effort must be above 0 and at most {MAX_EFFORT:g}, not {effort:g}.")
    if effort != 1 and name != "best":
        raise QnavError(
            f"Effort sets the length of refinement, which '{name}' lacks. Set the episodes instead."
        )
    if name == "classic":
        return Recipe(
            name, False, False, TDSettings(algorithm, episodes or TDSettings.episodes), None, ranges=ranges
        )
    episodes = episodes or 40_000
    temporal = TDSettings(
        algorithm,
        episodes,
        alpha=(0.1, 0.002),
        epsilon_decay=0.02 ** (5 / episodes),  # reaches the floor a fifth of the way in
        epsilon_floor=0.02,
        anywhere=0.5,
        conditions={"exact": 0.1, "nominal": 0.45, "rough": 0.45},
    )
    return Recipe(
        name,
        True,
        True,
        temporal,
        Refinement(effort=float(effort)) if name == "best" else None,
        ranges=ranges,
    )


def make_guided(recipe: Recipe, robot: Robot) -> Recipe:
    """The route does the looking ahead, so the discount is strong and the reward is for progress along it."""
    if recipe.name == "classic":
        return replace(recipe, guided=True)
    # With quarter turns no drive is free of risk, and a high penalty would teach it to spin for ever.
    collision = -5.0 if robot.turn < 1.4 else -1.0
    reward = Reward(
        action=-0.006, progress=0.02 / robot.step, turn=0.0, back=0.0, goal=0.02, collision=collision
    )
    temporal = replace(
        recipe.temporal, gamma=0.8, reward=reward, alpha=(0.1, 0.0003), epsilon_floor=0.05, anywhere=0.9
    )
    return replace(recipe, temporal=temporal, guided=True)


def make_backend_recipe(recipe: Recipe, episodes: int | None, from_zeros: bool) -> Recipe:
    """For a slow backend, where learning from zeros takes long. By default it goes on from `plain`."""
    if recipe.refinement:
        raise QnavError(
            "The recipe 'best' needs far more actions than any but the built-in simulator can play. "
            "Use 'plain' here, or train with 'best' there and evaluate here."
        )
    if from_zeros or recipe.name == "classic":
        return recipe
    usual, length = recipe.temporal, recipe.temporal.episodes if episodes else 200
    gently = TDSettings(
        usual.algorithm,
        length,
        usual.gamma,
        (usual.alpha[1],) * 2,
        0.02,
        epsilon_floor=0.02,
        reward=usual.reward,
    )
    whole = make_recipe("plain", usual.algorithm).temporal
    head_start = replace(usual, episodes=whole.episodes, epsilon_decay=whole.epsilon_decay)
    return replace(recipe, temporal=gently, head_start=head_start)
