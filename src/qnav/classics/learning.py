"""A run of the robot's Q-learning or SARSA on any table, in blocks of episodes."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from qnav.classics.settings import Settings
from qnav.jit import rule
from qnav.learn.updates import epsilon_greedy, update_and_choose
from qnav.task.scenario import episode_keys
from qnav.task.state import Floats, Ints
from qnav.task.streams import Purpose, root_key, uniform

LOG_COLUMNS = ("episodes", "steps", "mean_return", "mean_steps", "epsilon", "alpha")
_LOG_ROWS = 1_000
_BLOCK_EPISODES = 5_000
_BLOCK_SHARE = 0.005  # of a run whose length is in steps, in which the rates move only between blocks


class Lesson(NamedTuple):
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


@rule
def first_action(lesson: Lesson, episode: int, state: int) -> int:
    return epsilon_greedy(lesson.q, state, lesson.epsilons[episode], uniform(lesson.keys[episode], 0))


@rule
def next_action(
    lesson: Lesson, episode: int, state: int, action: int, reward: float, next_state: int, terminal: bool
) -> int:
    """Count a step, learn from it, and choose again."""
    lesson.returns[episode] += reward
    lesson.lengths[episode] += 1
    alpha, epsilon = lesson.alphas[episode], lesson.epsilons[episode]
    chance = uniform(lesson.keys[episode], 2 * lesson.lengths[episode])
    return update_and_choose(
        lesson.q,
        state,
        action,
        reward,
        next_state,
        terminal,
        lesson.sarsa,
        alpha,
        lesson.gamma,
        epsilon,
        chance,
    )


class Playground(Protocol):
    """Where episodes are played."""

    block_steps: int  # a second's worth at most, so that Ctrl-C is heard soon

    def blank_table(self, value: float) -> Floats: ...

    def play(self, lesson: Lesson, anywhere: float, rng: np.random.Generator) -> None: ...


@dataclass(frozen=True)
class Learned:
    q: Floats
    log: Floats  # rows of LOG_COLUMNS, each for a thousandth of the run or for one episode
    episodes: int
    steps: int
    seconds: float
    interrupted: bool


def generator(purpose: Purpose, seed: int) -> np.random.Generator:
    return np.random.default_rng(root_key(purpose, seed) % 2**64)


class Learner:
    """Making one compiles; `run` then does only the work that is timed."""

    def __init__(self, playground: Playground, settings: Settings, seed: int = 0) -> None:
        self.stop = threading.Event()  # set it to end the run with the table so far
        self._playground, self._settings, self._seed = playground, settings, seed
        self._root = root_key(Purpose.TRAINING, seed)
        self._play(playground.blank_table(0.0), np.arange(0), np.zeros(0), 0, np.random.default_rng(0))

    def run(self, report: Callable[[float], None] = lambda share: None) -> Learned:
        settings, rng = self._settings, generator(Purpose.TRAINING, self._seed)
        started = time.perf_counter()
        q, totals = self._playground.blank_table(settings.initial_q), np.zeros((5, _LOG_ROWS))
        length = settings.episodes or settings.steps or 0
        episodes = steps = done = 0
        while done < length and not (done and self.stop.is_set()):
            most = min(self._playground.block_steps // settings.max_steps, _BLOCK_EPISODES)
            by_steps = int(episodes * min(_BLOCK_SHARE * length / max(done, 1), 1))  # at the mean so far
            wanted = length - done if settings.episodes else by_steps
            numbers = episodes + np.arange(max(min(most, wanted), 1))
            if settings.episodes:
                lesson = self._play(q, numbers, numbers / max(length - 1, 1), 2**62, rng)
                places = numbers
            else:
                lesson = self._play(q, numbers, np.full(len(numbers), done / length), length - done, rng)
                places = done + lesson.lengths.cumsum() - 1
            played = lesson.lengths > 0
            rows = places * _LOG_ROWS // length
            columns = played, lesson.lengths, lesson.returns, lesson.epsilons * played, lesson.alphas * played
            totals += [np.bincount(rows, column, _LOG_ROWS) for column in columns]
            episodes, steps = episodes + int(played.sum()), steps + int(lesson.lengths.sum())
            done = episodes if settings.episodes else steps
            report(done / length)
        counts, lengths, returns, epsilons, alphas = totals[:, totals[0] > 0]
        means = np.array([returns, lengths, epsilons, alphas]) / counts
        log = np.column_stack([counts.cumsum(), lengths.cumsum(), *means])
        return Learned(q, log, episodes, steps, time.perf_counter() - started, done < length)

    def _play(self, q: Floats, numbers: Ints, shares: Floats, left: int, rng: np.random.Generator) -> Lesson:
        settings, count = self._settings, len(numbers)
        lesson = Lesson(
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
        self._playground.play(lesson, settings.anywhere, rng)
        return lesson
