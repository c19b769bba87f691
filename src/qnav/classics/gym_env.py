"""A Gymnasium environment with discrete spaces: making it, stepping through it, and reading its model."""

import math
import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map

from qnav.classics.learning import EpisodeBatch, first_action, next_action
from qnav.classics.mdp import Model
from qnav.classics.settings import MAX_REWARD, MAX_TABLE_SIZE
from qnav.common.errors import QnavError
from qnav.common.jit import direct
from qnav.task.random_streams import Purpose, root_key
from qnav.task.state import Floats, Ints

Env = gymnasium.Env[Any, Any]
_START_SAMPLES = 2_000
_PROBE_STEPS = 5_000

Transition = tuple[int, int, float, int, bool]  # state, action, reward, next state, terminal


def make_seeded(env_id: str, arguments: dict[str, Any], seed: int) -> tuple[Env, bool]:
    """The environment, and whether the seed shaped it. `reset` seeds only what happens after this."""
    map_seed = root_key(Purpose.TRAINING, seed, "map") % 2**32
    env, drew = _make_with_globals_seeded(env_id, arguments, map_seed)
    given = env.spec.kwargs if env.spec else {}
    if isinstance(env.unwrapped, FrozenLakeEnv) and given.get("desc") is given.get("map_name", "") is None:
        return _make(env_id, arguments | {"desc": generate_random_map(seed=map_seed)}), True
    if layout := _layout_of(env):
        with closing(_make_with_globals_seeded(env_id, arguments, map_seed)[0]) as again:
            if _layout_of(again) != layout:
                raise QnavError(
                    f"{env_id} is another world each time that it is made, so its table would fit no other "
                    "run. Give it a map or a seed of its own with --env-arg."
                )
    return env, drew


def map_of(env: Env) -> list[str] | None:
    """The rows of letters that Gymnasium's toy-text environments keep as `desc`."""
    letters = np.asarray(getattr(env.unwrapped, "desc", None))
    is_map = letters.ndim == 2 and letters.dtype.kind in "SU"
    return ["".join(row) for row in letters.astype(str).tolist()] if is_map else None


def _layout_of(env: Env) -> object:
    """What stays the same from one episode to the next, if the environment shows it."""
    model = getattr(env.unwrapped, "P", None)
    return map_of(env) or (repr(model) if isinstance(model, dict | list) else None)


def _make_with_globals_seeded(env_id: str, arguments: dict[str, Any], seed: int) -> tuple[Env, bool]:
    """Also tells whether it drew from the global generators, which are then put back as they were."""
    theirs = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    try:
        env = _make(env_id, arguments)
        return env, pickle.dumps((random.getstate(), np.random.get_state())) != before
    finally:
        random.setstate(theirs[0])
        np.random.set_state(theirs[1])


def _make(env_id: str, arguments: dict[str, Any]) -> Env:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".*(latest versioned|is out of date)"
            )  # the output names the id
            return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        raise QnavError(
            f"Unknown problem '{env_id}'. Use gridworld, gardenpath, lander, a grid's .toml file or a "
            f"Gymnasium id. For an id from another package, put that package's name in front: "
            f"package:{env_id.rpartition(':')[2]}. Gymnasium says: {error}"
        ) from None
    except Exception as error:  # the environment's own code may raise anything
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise QnavError(
            f"Gymnasium cannot make '{env_id}' ({type(error).__name__}: {cause:.300}). "
            "Check the id and its arguments."
        ) from None


class DiscreteEnv:
    """Numbers states and actions from 0. An observation of several discrete parts is numbered row-major."""

    block_steps = 100_000

    def __init__(self, env: gymnasium.Env[Any, Any], name: str, max_steps: int) -> None:
        self.env, self._name, self.max_steps = env, name, max_steps
        seen, acts = env.observation_space, env.action_space
        parts = _discrete_parts(seen)
        if not parts or not isinstance(acts, spaces.Discrete):
            kind, space = ("actions", acts) if parts else ("observations", seen)
            raise QnavError(
                f"{name} has {type(space).__name__} {kind}, and a Q-table needs Discrete ones. "
                "Try FrozenLake-v1, or see how `qnav classic lander` bins a continuous state."
            )
        self._parts = parts
        self.states, self.actions = math.prod(size for _, size in parts), int(acts.n)
        self._first_action = int(acts.start)
        if self.states * self.actions > MAX_TABLE_SIZE:
            raise QnavError(
                f"{name} has {self.states:,} states and {self.actions:,} actions, and a table's limit is "
                f"{MAX_TABLE_SIZE:,} values. Use a smaller environment."
            )

    def blank_table(self, value: float) -> Floats:
        return np.full((self.states, self.actions), value)

    def play(self, batch: EpisodeBatch, anywhere: float, rng: np.random.Generator) -> None:
        begin = direct(first_action, batch, 0, 0)
        go_on = direct(next_action, batch, 0, 0, 0, 0.0, 0, False)
        steps_left, seed = batch.steps_left, int(rng.integers(2**32))
        for episode in range(len(batch.keys)):
            state = self._reset(None if episode else seed)
            action = begin(batch, episode, state)
            for _ in range(min(batch.max_steps, steps_left)):
                after, reward, terminal, truncated = self._step(action)
                state, action = after, go_on(batch, episode, state, action, reward, after, terminal)
                if terminal or truncated:
                    break
            steps_left -= int(batch.lengths[episode])

    def episodes(self, choose: Callable[[int], int], seed: int, steps: int) -> Iterator[list[Transition]]:
        """Whole episodes, until they add up to `steps`."""
        state = self._reset(seed)
        while steps > 0:
            episode = []
            for _ in range(self.max_steps):
                after, reward, terminal, truncated = self._step(action := choose(state))
                episode.append((state, action, reward, after, terminal))
                state = after
                if terminal or truncated:
                    break
            yield episode
            state, steps = self._reset(None), steps - len(episode)

    def model(self) -> Model | None:
        """From the `P` of Gymnasium's toy-text environments, if this one has a whole one."""
        table, first_state = getattr(self.env.unwrapped, "P", None), self._parts[0][0]
        if table is None or len(self._parts) > 1:
            return None
        moves = (
            table[first_state + state][self._first_action + action]
            for state in range(self.states)
            for action in range(self.actions)
        )
        try:
            model = Model.from_outcomes(moves, self.actions, self._starts())
        except (LookupError, TypeError, ValueError):
            return None
        model = model._replace(next_states=model.next_states - first_state)
        in_range = (model.next_states >= 0) & (model.next_states < self.states) & (model.chances > 0)
        if model.states != self.states or not (in_range & (np.abs(model.rewards) <= MAX_REWARD)).all():
            return None
        totals = np.bincount(model.moves, model.chances, self.states * self.actions).reshape(self.states, -1)
        return model if np.allclose(np.append(totals[model.reachable()], model.starts.sum()), 1) else None

    def obeys(self, model: Model, optimal_policy: Ints) -> bool:
        """Whether the model allows each of some real steps, half of them optimal so as to get everywhere.

        A wrapper, or a `step` with rules of its own, can make `P` untrue.
        """
        if getattr(self.env.unwrapped, "fickle_passenger", False):  # Taxi's; it may be too rare to meet
            return False
        rng = np.random.default_rng(0)

        def choose(state: int) -> int:
            return int(optimal_policy[state] if rng.random() < 0.5 else rng.integers(self.actions))

        played = list(self.episodes(choose, 0, _PROBE_STEPS))
        return all(model.starts[episode[0][0]] for episode in played) and all(
            any(
                (known, ends) == (after, terminal) and math.isclose(pay, reward, rel_tol=1e-6)
                for _, known, pay, ends in model.outcomes(state, action)
            )
            for state, action, reward, after, terminal in {step for episode in played for step in episode}
        )

    def _starts(self) -> Floats:
        chances = getattr(self.env.unwrapped, "initial_state_distrib", None)
        if chances is None:
            states = [self._reset(None if sample else 0) for sample in range(_START_SAMPLES)]
            chances = np.bincount(states, minlength=self.states) / _START_SAMPLES
        return np.asarray(chances, float)

    def _reset(self, seed: int | None) -> int:
        try:
            return self._state(self.env.reset(seed=seed)[0])
        except gymnasium.error.Error as error:
            raise QnavError(f"{self._name} cannot start: {error}") from None

    def _step(self, action: int) -> tuple[int, float, bool, bool]:
        observation, reward, terminated, truncated, _ = self.env.step(action + self._first_action)
        if not abs(float(reward)) <= MAX_REWARD:
            raise QnavError(
                f"{self._name} paid {reward}. Rewards must be numbers within {MAX_REWARD:g} of zero."
            )
        return self._state(observation), float(reward), bool(terminated), bool(truncated)

    def _state(self, observation: Any) -> int:
        values = observation if isinstance(observation, tuple) else np.ravel(observation).tolist()
        state = 0
        for value, (first, size) in zip(values, self._parts, strict=True):
            if not first <= value < first + size:
                raise QnavError(
                    f"{self._name} gave the observation {observation}, outside its own space. Fix it."
                )
            state = state * size + int(value) - first
        return state


def _discrete_parts(space: spaces.Space[Any]) -> list[tuple[int, int]]:
    """The first value and the size of each part. Empty unless the space is discrete."""
    if isinstance(space, spaces.MultiDiscrete):
        return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
    members = space.spaces if isinstance(space, spaces.Tuple) else (space,)
    parts = [(int(member.start), int(member.n)) for member in members if isinstance(member, spaces.Discrete)]
    return parts if len(parts) == len(members) else []
