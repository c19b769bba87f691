"""A run of the robot's Q-learning or SARSA on any table, and episodes drawn from a model for it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from qnav.classics.mdp import Model
from qnav.classics.settings import ClassicSettings
from qnav.common.jit import jit_inline, jit_loop
from qnav.learn.update_rules import epsilon_greedy, update_and_choose
from qnav.task.random_streams import Purpose, root_key, uniform
from qnav.task.state import Floats, Ints
from qnav.task.trial import episode_keys

LOG_COLUMNS = ("episodes", "steps", "mean_return", "mean_steps", "epsilon", "alpha")
_LOG_ROWS = 1_000
_BLOCK_EPISODES = 5_000
_BLOCK_SHARE = 0.005  # of a run whose length is in steps, in which the rates move only between blocks
_MOST_STEPS = 500_000_000


class EpisodeBatch(NamedTuple):
    """A block of episodes. The arrays after `q` have an entry for each, and the last two are filled in."""

    sarsa: bool
    gamma: float
    max_steps: int
    steps_left: int
    q: Floats
    keys: Ints  # even positions in an episode's stream choose actions, and odd ones are the world's
    alphas: Floats
    epsilons: Floats
    returns: Floats
    lengths: Ints


@jit_inline
def first_action(batch: EpisodeBatch, episode: int, state: int) -> int:
    """Choose an episode's first action, epsilon-greedily."""
    return epsilon_greedy(batch.q, state, batch.epsilons[episode], uniform(batch.keys[episode], 0))


@jit_inline
def next_action(
    batch: EpisodeBatch, episode: int, state: int, action: int, reward: float, next_state: int, terminal: bool
) -> int:
    """Count a step, learn from it, and choose again."""
    batch.returns[episode] += reward
    batch.lengths[episode] += 1
    rates = batch.alphas[episode], batch.gamma, batch.epsilons[episode]
    chance = uniform(batch.keys[episode], 2 * batch.lengths[episode])
    return update_and_choose(batch.q, state, action, reward, next_state, terminal, batch.sarsa, rates, chance)


class EpisodeSource(Protocol):
    """Where episodes are played."""

    block_steps: int  # a second's worth at most, so that Ctrl-C is heard soon

    def blank_table(self, value: float) -> Floats: ...

    def play(self, batch: EpisodeBatch, anywhere: float, rng: np.random.Generator) -> None: ...


@dataclass(frozen=True)
class LearningRun:
    """The table and the log of a run that has ended."""

    q: Floats
    log: Floats  # rows of LOG_COLUMNS, each for a thousandth of the run or for one episode
    episodes: int
    steps: int
    seconds: float
    interrupted: bool


def generator(purpose: Purpose, seed: int) -> np.random.Generator:
    """A numpy generator that shares no stream with another purpose or seed."""
    return np.random.default_rng(root_key(purpose, seed) % 2**64)


class ClassicLearner:
    """Making one compiles; `run` then does only the work that is timed."""

    def __init__(self, source: EpisodeSource, settings: ClassicSettings, seed: int = 0) -> None:
        self._playground, self._settings, self._seed = source, settings, seed
        self._root = root_key(Purpose.TRAINING, seed)
        self._play(source.blank_table(0.0), np.arange(0), np.zeros(0), 0, np.random.default_rng(0))

    def run(
        self, report: Callable[[float], None] = lambda share: None, stop: threading.Event | None = None
    ) -> LearningRun:
        """`report` gets the share that is done. Setting `stop` ends the run with the table so far."""
        settings, rng = self._settings, generator(Purpose.TRAINING, self._seed)
        started = time.perf_counter()
        q, totals = self._playground.blank_table(settings.initial_q), np.zeros((5, _LOG_ROWS))
        length = settings.episodes or settings.steps or 0
        episodes = steps = done = 0
        while done < length and not (done and stop and stop.is_set()):
            most = min(self._playground.block_steps // settings.max_steps, _BLOCK_EPISODES)
            by_steps = int(episodes * min(_BLOCK_SHARE * length / max(done, 1), 1))  # at the mean so far
            wanted = length - done if settings.episodes else by_steps
            numbers = episodes + np.arange(max(min(most, wanted), 1))
            if settings.episodes:
                batch = self._play(q, numbers, numbers / max(length - 1, 1), 2**62, rng)
                places = numbers
            else:
                batch = self._play(q, numbers, np.full(len(numbers), done / length), length - done, rng)
                places = done + batch.lengths.cumsum() - 1
            played = batch.lengths > 0
            rows = places * _LOG_ROWS // length
            columns = played, batch.lengths, batch.returns, batch.epsilons * played, batch.alphas * played
            totals += [np.bincount(rows, column, _LOG_ROWS) for column in columns]
            episodes, steps = episodes + int(played.sum()), steps + int(batch.lengths.sum())
            done = episodes if settings.episodes else steps
            report(done / length)
        counts, lengths, returns, epsilons, alphas = totals[:, totals[0] > 0]
        means = np.array([returns, lengths, epsilons, alphas]) / counts
        log = np.column_stack([counts.cumsum(), lengths.cumsum(), *means])
        return LearningRun(q, log, episodes, steps, time.perf_counter() - started, done < length)

    def _play(
        self, q: Floats, numbers: Ints, shares: Floats, left: int, rng: np.random.Generator
    ) -> EpisodeBatch:
        settings, count = self._settings, len(numbers)
        batch = EpisodeBatch(
            settings.algo == "sarsa",
            settings.gamma,
            settings.max_steps,
            left,
            q,
            episode_keys([self._root], int(numbers[0]) if count else 0, count),
            settings.alphas(shares),
            settings.epsilons(numbers, shares),
            np.zeros(count),
            np.zeros(count, np.int64),
        )
        self._playground.play(batch, settings.anywhere, rng)
        return batch


@jit_inline
def _draw_outcome(model: Model, state: int, action: int, chance: float) -> int:
    move = state * model.actions + action
    drawn = model.first[move]
    for outcome in range(model.first[move], model.first[move + 1] - 1):
        chance -= model.chances[outcome]
        drawn += chance >= 0.0
    return int(drawn)


@jit_loop
def _learn_episodes(model: Model, batch: EpisodeBatch, starts: Ints) -> None:
    steps_left = batch.steps_left
    for episode in range(len(starts)):
        state = starts[episode]
        action = first_action(batch, episode, state)
        for step in range(min(batch.max_steps, steps_left)):
            drawn = _draw_outcome(model, state, action, uniform(batch.keys[episode], 2 * step + 1))
            after, terminal = model.next_states[drawn], model.terminal[drawn]
            action = next_action(batch, episode, state, action, model.rewards[drawn], after, terminal)
            if terminal:
                break
            state = after
        steps_left -= batch.lengths[episode]


class ModelEpisodes:
    """Episodes drawn from a model in compiled code. The learner sees only what a step would show it."""

    block_steps = 10_000_000

    def __init__(self, model: Model) -> None:
        self._model = model
        self._anywhere = np.flatnonzero(model.reachable())
        self._thresholds = model.starts.cumsum()

    def blank_table(self, value: float) -> Floats:
        return self._model.blank_table(value)

    def play(self, batch: EpisodeBatch, anywhere: float, rng: np.random.Generator) -> None:
        count = len(batch.keys)
        usual = self._thresholds.searchsorted(rng.random(count) * self._thresholds[-1], side="right")
        others = self._anywhere[rng.integers(len(self._anywhere), size=count)]
        _learn_episodes(self._model, batch, np.where(rng.random(count) < anywhere, others, usual))


def thorough_settings(model: Model, algo: str | None, max_steps: int) -> ClassicSettings:
    """For a problem with no published recipe: explore everywhere and then settle, longer if it is large."""
    settings = ClassicSettings(
        max_steps=max_steps, alpha=0.3, alpha_end=0.0001, epsilon=1.0, epsilon_end=0.01, anywhere=0.5
    )
    steps_per_move, fewest_steps = 10_000, 20_000_000
    if algo == "sarsa":  # it learns the value of its own exploring, so it explores less, for longer
        settings, fewest_steps = replace(settings, epsilon=0.1), 40_000_000
    elif model.deterministic:  # no target depends on chance, so there is nothing to average
        hope = model.rewards[model.terminal].max(initial=0.0)  # draws the learner to every move not yet tried
        settings, steps_per_move, fewest_steps = settings.changed(alpha=1.0, initial_q=hope), 2_000, 2_000_000
    moves = int(model.exists[model.reachable()].sum())
    return replace(settings, steps=min(max(steps_per_move * moves, fewest_steps), _MOST_STEPS))
