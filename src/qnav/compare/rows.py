"""The learners that can be compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from qnav.dqn.settings import DqnRecipe, make_dqn_recipe
from qnav.errors import QnavError, check_choice
from qnav.learn.recipes import Recipe, make_recipe

USUAL_ROWS = ("classic", "qlearning", "sarsa", "dqn", "default")


class Row(NamedTuple):
    name: str
    title: str
    meaning: str
    recipe: Recipe | DqnRecipe


def row_names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def chosen_rows(names: Sequence[str], episodes: int | None, effort: float) -> list[Row]:
    """In the order of the stages. `episodes` is for all but `classic`, and `effort` for `default`."""
    plain = make_recipe("plain", "qlearning", episodes)
    rows = [
        Row(
            "classic",
            "Classic",
            "the published recipe: a short run of Q-learning on coarse bins",
            make_recipe("classic"),
        ),
        Row(
            "longer",
            "+ longer run",
            "plain Q-learning's length, rates, starts and conditions, on the classic bins",
            replace(plain, fitted_edges=False, keep_turning=False),
        ),
        Row(
            "edges",
            "+ fitted edges",
            "the longer run, with bins fitted to the robot",
            replace(plain, keep_turning=False),
        ),
        Row("qlearning", "Q-learning", "a long run, with fitted bins and keep_turning", plain),
        Row(
            "sarsa",
            "SARSA",
            "the same as Q-learning, but for the update rule",
            make_recipe("plain", "sarsa", episodes),
        ),
        Row(
            "dqn",
            "DQN",
            "the same problem, learned by a neural network from the readings without bins",
            make_dqn_recipe(episodes),
        ),
        Row(
            "default",
            "Default",
            "Q-learning's table, then refined with a reward of its own and the arena's map",
            make_recipe(episodes=episodes, effort=effort),
        ),
    ]
    known = [row.name for row in rows]
    if not names:
        raise QnavError(f"No rows were chosen. Use some of: {', '.join(known)}.")
    for name in names:
        check_choice("row", name, known)
    return [row for row in rows if row.name in names]
