"""The learners that can be compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from qnav.common.errors import QnavError, check_choice
from qnav.dqn.settings import DqnRecipe, make_dqn_recipe
from qnav.learn.general import general_recipe
from qnav.learn.recipes import Recipe, make_guided, make_recipe
from qnav.task.robot import Robot

_WORDS = {  # the title, and the meaning
    "classic": ("Classic", "the published recipe: a short run of Q-learning on coarse bins"),
    "longer": (
        "+ longer run",
        "plain Q-learning's length, rates, starts and conditions, on the classic bins",
    ),
    "edges": ("+ fitted edges", "the longer run, with bins fitted to the robot"),
    "qlearning": ("Q-learning", "a long run, with fitted bins and keep_turning"),
    "sarsa": ("SARSA", "the same as Q-learning, but for the update rule"),
    "dqn": ("DQN", "the same problem, learned by a neural network from the readings without bins"),
    "default": ("Default", "Q-learning's table, then refined with a reward of its own and the arena's map"),
    "guided": ("Guided", "Q-learning in this arena, steering for a planner's waypoints"),
    "general": ("General", "guided Q-learning in generated arenas, which never saw this one"),
    "follower": ("Follower", "a hand-written rule that steers for the same waypoints, and learns nothing"),
}


class Row(NamedTuple):
    """A learner, as one row of a comparison."""

    name: str
    title: str
    meaning: str
    recipe: Recipe | DqnRecipe | None  # None for the rule

    @property
    def is_guided(self) -> bool:
        return self.recipe is None or (isinstance(self.recipe, Recipe) and self.recipe.guided)


def chosen_rows(
    names: Sequence[str] | str, episodes: int | None, effort: float, robot: Robot | None = None
) -> list[Row]:
    """In the order of the stages. `episodes` is for all but `classic`, and `effort` for `default`."""
    names = names.lower().replace(",", " ").split() if isinstance(names, str) else names
    plain, robot = make_recipe("plain", "qlearning", episodes), robot or Robot()
    longer, edges = replace(plain, fitted_edges=False, keep_turning=False), replace(plain, keep_turning=False)
    recipes: dict[str, Recipe | DqnRecipe | None] = {
        "classic": make_recipe("classic"),
        "longer": longer,
        "edges": edges,
        "qlearning": plain,
        "sarsa": make_recipe("plain", "sarsa", episodes),
        "dqn": make_dqn_recipe(episodes),
        "default": make_recipe(episodes=episodes, effort=effort),
        "guided": make_guided(plain, robot),
        "general": general_recipe(robot, episodes=episodes),
        "follower": None,
    }
    rows = [Row(name, *_WORDS[name], recipe) for name, recipe in recipes.items()]
    known = [row.name for row in rows]
    if not names:
        raise QnavError(f"No rows were chosen. Use some of: {', '.join(known)}.")
    for name in names:
        check_choice("row", name, known)
    return [row for row in rows if row.name in names]
