"""Episodes drawn from a model, in compiled code. The learner sees only what a step would show it."""

from dataclasses import replace

import numpy as np

from qnav.classics.learning import Lesson, first_action, next_action
from qnav.classics.model import Model
from qnav.classics.settings import Settings
from qnav.jit import loop, rule
from qnav.task.state import Floats, Ints
from qnav.task.streams import uniform

_MOST_STEPS = 500_000_000


@rule
def _draw_outcome(model: Model, state: int, action: int, chance: float) -> int:
    move = state * model.actions + action
    drawn = model.first[move]
    for outcome in range(model.first[move], model.first[move + 1] - 1):
        chance -= model.chances[outcome]
        drawn += chance >= 0.0
    return int(drawn)


@loop
def _learn_episodes(model: Model, lesson: Lesson, starts: Ints) -> None:
    steps_left = lesson.steps_left
    for episode in range(len(starts)):
        state = starts[episode]
        action = first_action(lesson, episode, state)
        for step in range(min(lesson.max_steps, steps_left)):
            drawn = _draw_outcome(model, state, action, uniform(lesson.keys[episode], 2 * step + 1))
            after, terminal = model.next_states[drawn], model.terminal[drawn]
            action = next_action(lesson, episode, state, action, model.rewards[drawn], after, terminal)
            if terminal:
                break
            state = after
        steps_left -= lesson.lengths[episode]


class ModelPlayground:
    block_steps = 10_000_000

    def __init__(self, model: Model) -> None:
        self._model = model
        self._anywhere = np.flatnonzero(model.reachable())
        self._thresholds = model.starts.cumsum()

    def blank_table(self, value: float) -> Floats:
        return self._model.blank_table(value)

    def play(self, lesson: Lesson, anywhere: float, rng: np.random.Generator) -> None:
        count = len(lesson.keys)
        usual = self._thresholds.searchsorted(rng.random(count) * self._thresholds[-1], side="right")
        others = self._anywhere[rng.integers(len(self._anywhere), size=count)]
        _learn_episodes(self._model, lesson, np.where(rng.random(count) < anywhere, others, usual))


def thorough_settings(model: Model, algo: str | None, max_steps: int) -> Settings:
    """For a problem with no published recipe: explore everywhere and then settle, longer if it is large."""
    settings = Settings(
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
