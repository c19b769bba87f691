"""The three classics as Gymnasium environments. The step limits are in their registration."""

from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qnav.classics.grid_problem import GardenPath, GridProblem, Gridworld
from qnav.common.errors import QnavError, check_choice
from qnav.sim import lander
from qnav.task.state import Floats

if TYPE_CHECKING:
    from qnav.reports.lander import OffscreenScene

Info = dict[str, Any]


def _checked(action: int, space: spaces.Space[Any]) -> int:
    if action not in space:
        raise QnavError(f"{action!r} is not an action. Use one of {space}.")
    return int(action)


def _refuse_options(options: Info | None) -> None:
    if options:
        raise QnavError(f"This environment has no reset options. Leave out {', '.join(map(repr, options))}.")


class GridEnv(gymnasium.Env[int, int]):
    """Observations number the cells from 0 at the top left. Actions are 0 up, 1 down, 2 left and 3 right.

    `info["action_mask"]` marks the moves that exist. Gymnasium lets a learner make the others too: they stay
    put and pay the worst reward, so none is ever worth making. `P` is the model, as in FrozenLake.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, problem: GridProblem, render_mode: str | None = None) -> None:
        model, self._grid, self.render_mode = problem.model, problem.grid, render_mode
        self.observation_space = spaces.Discrete(model.states)  # type: ignore[assignment]
        self.action_space = spaces.Discrete(model.actions)  # type: ignore[assignment]
        self.initial_state_distrib, self._masks = model.starts, model.exists.astype(np.int8)
        worst = min(float(model.rewards.min()), 0.0)
        self.P = {
            state: {
                action: model.outcomes(state, action) or [(1.0, state, 0.0 if ended else worst, ended)]
                for action in range(model.actions)
            }
            for state, ended in enumerate(not any(mask) for mask in self._masks)
        }
        self._state = self._grid.start

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        _refuse_options(options)
        super().reset(seed=seed)
        self._state = self._grid.start
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        ((_, self._state, reward, terminal),) = self.P[self._state][_checked(action, self.action_space)]
        return self._state, reward, terminal, False, self._info()

    def _info(self) -> Info:
        return {"action_mask": self._masks[self._state].copy()}

    def render(self) -> str | None:
        if self.render_mode != "ansi":
            return None
        symbols = self._grid.symbols.copy()
        symbols[self._state] = "@"
        return "".join(" ".join(row) + "\n" for row in symbols.reshape(self._grid.shape))


class GridworldEnv(GridEnv):
    """`qnav/Gridworld-v0`."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(Gridworld(), render_mode)


class GardenPathEnv(GridEnv):
    """`qnav/GardenPath-v0`."""

    def __init__(
        self, reward: str = "outcome", gamma: float | None = None, render_mode: str | None = None
    ) -> None:
        """`gamma` is the learner's, which the `shaped` reward depends on."""
        super().__init__(GardenPath(reward, gamma=gamma), render_mode)


class LanderEnv(gymnasium.Env[Floats, int]):
    """An observation is y, the velocity and the fuel. Actions are 0 coast and 1 thrust."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": lander.TICKS_PER_SECOND}  # noqa: RUF012

    def __init__(self, start: str = "standard", render_mode: str | None = None) -> None:
        check_choice("start", start, ("standard", "random"))
        self._start, self.render_mode = start, render_mode
        self.action_space = spaces.Discrete(len(lander.ACTIONS))  # type: ignore[assignment]
        # Beyond what a whole tank of climbing, and the fall from there, can reach.
        low, high = np.array([-1.1e6, -500, 0]), np.array([1_100, 500, lander.FULL_TANK])
        self.observation_space = spaces.Box(low, high, dtype=np.float64)
        self._craft = self._before = lander.Craft()
        self._camera: OffscreenScene | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        _refuse_options(options)
        super().reset(seed=seed)
        start = lander.random_starts(self.np_random, 1)[0].tolist() if self._start == "random" else ()
        self._craft = self._before = lander.Craft(*start)
        return np.array(self._craft), {}

    def step(self, action: int) -> tuple[Floats, float, bool, bool, Info]:
        if lander.has_landed(self._craft):
            raise gymnasium.error.ResetNeeded("The craft has landed. Call reset() first.")
        self._before, self._craft = self._craft, lander.tick(self._craft, _checked(action, self.action_space))
        reward = lander.reward_at(self._craft)
        landed = lander.has_landed(self._craft)
        return np.array(self._craft), reward, landed, False, {"is_success": reward > 0} if landed else {}

    def render(self) -> NDArray[np.uint8] | None:
        if self.render_mode != "rgb_array":
            return None
        from qnav.reports.lander import OffscreenScene

        self._camera = self._camera or OffscreenScene()
        return self._camera.picture(self._craft, self._before)
