"""Any Gymnasium environment with discrete spaces, as a problem."""

import math
from typing import Any

import numpy as np
from gymnasium.envs.toy_text.cliffwalking import POSITION_MAPPING, CliffWalkingEnv
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

from qnav.classics import grid
from qnav.classics.dynamic_programming import Solution, compare, value_iteration, wrong_choices
from qnav.classics.gym_env import DiscreteEnv, make_seeded, map_of
from qnav.classics.learning import ModelEpisodes, generator, thorough_settings
from qnav.classics.mdp import Model, follow
from qnav.classics.problem import Findings, Problem
from qnav.classics.settings import ClassicSettings
from qnav.common.errors import QnavError
from qnav.common.files import OutputFolder
from qnav.task.random_streams import Purpose
from qnav.task.state import Floats

_MAX_STEPS = 1_000  # of an episode, where the environment sets no limit
_TRIAL_STEPS = 20_000
_STEPPING = ClassicSettings(steps=200_000, alpha=0.5, alpha_end=0.005, epsilon=1.0, epsilon_end=0.01)
_LAKE_DIRECTIONS = (0, -1), (1, 0), (0, 1), (-1, 0)


class GymProblem(Problem):
    """Learns from the environment's model where it has a true one, and by stepping through it otherwise."""

    model: Model | None = None
    solution: Solution | None = None

    def __init__(self, env_id: str, env_args: dict[str, Any] | None = None, **choices: Any) -> None:
        self._id, self._arguments, self._choices = env_id, env_args or {}, choices
        self._build(0)

    def use_seed(self, seed: int) -> None:
        if self._map_seed not in (None, seed):
            self._build(seed)

    def _build(self, seed: int) -> None:
        choices, env_id = dict(self._choices), self._id
        stepping = _STEPPING.changed(**choices)
        arguments = {"max_episode_steps": choices.get("max_steps"), **self._arguments}
        env, is_random = make_seeded(env_id, arguments, seed)
        self._map_seed = seed if is_random else None
        self.model = self.solution = None
        self.name = env.spec.id if env.spec else env_id
        choices["max_steps"] = (env.spec and env.spec.max_episode_steps) or _MAX_STEPS
        self.settings = stepping.changed(max_steps=choices["max_steps"])
        self.source = self._world = DiscreteEnv(env, self.name, self.settings.max_steps)
        self._lack = "exposes no model"
        if model := self._world.model():
            solution = value_iteration(model, self.settings.gamma)
            self._lack = "does not keep to its model, P"
            if self._world.obeys(model, solution.policy):
                self.model, self.solution, self.source = model, solution, ModelEpisodes(model)
                usual = thorough_settings(model, self.settings.algo, self.settings.max_steps)
                self.settings = usual.changed(**choices)
        if self.settings.anywhere and not self.model:
            raise QnavError(f"{self.name} {self._lack}, so episodes cannot start anywhere. Leave that out.")

    def judge(self, q: Floats, seed: int) -> Findings:
        policy, env_seed = q.argmax(axis=1).tolist(), int(generator(Purpose.EVALUATION, seed).integers(2**32))
        episodes = list(self._world.episodes(policy.__getitem__, env_seed, _TRIAL_STEPS))
        returns = np.array([math.fsum(step[2] for step in episode) for episode in episodes])
        error, cut_off = returns.std() / math.sqrt(len(returns)), sum(not e[-1][4] for e in episodes)
        played = Findings(
            {"trials": len(returns), "mean_return": returns.mean(), "timeout_rate": cut_off / len(returns)},
            [
                f"Mean return of {len(returns):,} greedy episodes in {self.name}: {returns.mean():.4g} "
                f"(standard error {error:.2g}). The step limit ended {cut_off:,}."
            ],
        )
        if self.model and self.solution:
            return played | compare(self.model, self.solution, q, self.settings.gamma, int)
        unknown = dict.fromkeys(("optimal_value", "learned_value", "optimal_from_start", "differing_states"))
        return played | Findings(unknown, [f"{self.name} {self._lack}, so its optimum is not known."])

    def definition(self) -> dict[str, Any]:
        arguments = {name: repr(value) for name, value in self._arguments.items()}
        return {"env_args": arguments, "map": map_of(self._world.env)}

    def draw(self, q: Floats, output: OutputFolder) -> None:
        """Of Gymnasium's own environments, those whose states are the cells of a map."""
        from qnav.reports.grid import GridPicture

        env, model = self._world.env.unwrapped, self.model
        if not model or not self.solution:
            return
        if isinstance(env, FrozenLakeEnv):
            symbols = np.char.replace(np.asarray(env.desc).astype(str), "F", grid.FLOOR)
            board = GridPicture(self.name, symbols, _LAKE_DIRECTIONS, numbered=True)
        elif isinstance(env, CliffWalkingEnv):
            symbols = np.full(env.shape, grid.FLOOR)
            symbols[-1] = [grid.START, *grid.HOLE * (env.shape[1] - 2), grid.GOAL]
            directions = [POSITION_MAPPING[action] for action in range(model.actions)]
            board = GridPicture(self.name, symbols, directions, numbered=True)
        else:
            return
        route = (
            follow(model, q.argmax(axis=1), int(model.starts.argmax())).states if model.deterministic else []
        )
        board.draw(q, model.reachable(), wrong_choices(model, self.solution, q), route, output, self.stem)
