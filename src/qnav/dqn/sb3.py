"""stable-baselines3's DQN, set to learn on a vector environment."""

import math
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from qnav.dqn.agent import Layer
from qnav.dqn.settings import DqnRecipe
from qnav.sim.vector_env import VectorEnv
from qnav.task.rules import ACTIONS, RUNNING, TIMEOUT
from qnav.task.state import Floats, Ints
from qnav.task.task import Task
from qnav.task.trial import episode_keys

_ONE_RUN = threading.Lock()


class _Sb3Env(VecEnv):  # type: ignore[misc]
    """Episode n has the key that it has for a table with the same seed, and so the same start and noise."""

    def __init__(self, task: Task, vector_env: VectorEnv, root: int) -> None:
        self._vector_env, self._root, self._started = vector_env, root, 0
        self._all = np.arange(len(vector_env.lanes.keys))
        self._returns = np.zeros(len(self._all))
        self.ended: list[tuple[int, float]] = []  # outcome and reward, of episodes not yet collected
        # A network learns best from inputs near 0, which differ by about 1 where the difference matters.
        reach, journey = 2 * task.radius, math.hypot(*task.arena.size) / 2
        self.centre = np.array([journey, 0.0, *[2 * reach] * 3])
        self.spread = np.array([journey / 2, 1.0, *[reach] * 3])
        super().__init__(len(self._all), spaces.Box(-np.inf, np.inf, (5,)), spaces.Discrete(len(ACTIONS)))

    def reset(self) -> NDArray[np.float32]:
        self._start(self._all)
        return self._inputs()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._vector_env.step(self._all, actions.astype(np.int64))

    def step_wait(self) -> tuple[NDArray[np.float32], Floats, NDArray[np.bool_], list[dict[str, Any]]]:
        rewards, outcomes = self._vector_env.lanes.rewards.copy(), self._vector_env.lanes.outcomes.copy()
        self._returns += rewards
        infos: list[dict[str, Any]] = [{} for _ in self._all]
        if len(over := np.flatnonzero(outcomes != RUNNING)):
            last = self._inputs()
            for lane in over:
                # These two keys are how the replay buffer knows to bootstrap through a timeout.
                infos[lane] = {
                    "terminal_observation": last[lane],
                    "TimeLimit.truncated": outcomes[lane] == TIMEOUT,
                }
                self.ended.append((outcomes[lane], self._returns[lane]))
            self._start(over)
        return self._inputs(), rewards, outcomes != RUNNING, infos

    def _start(self, which: Ints) -> None:
        self._vector_env.start(which, episode_keys([self._root], self._started, len(which)))
        self._started += len(which)
        self._returns[which] = 0.0

    def _inputs(self) -> NDArray[np.float32]:
        return np.asarray((self._vector_env.lanes.readings - self.centre) / self.spread, np.float32)

    # The rest of the interface reaches into separate environments, and ours has none.
    def close(self) -> None: ...

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        raise NotImplementedError

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


@contextmanager
def borrowed_process() -> Iterator[None]:
    """stable-baselines3 seeds the global generators, so runs take turns and put back what they changed."""
    with _ONE_RUN, torch.random.fork_rng(devices=[]):
        threads, numpy_state, python_state = torch.get_num_threads(), np.random.get_state(), random.getstate()
        torch.set_num_threads(1)  # sums, and so the weights, would otherwise depend on the number of cores
        torch.set_flush_denormal(True)  # Adam's averages for idle units fade into these slow numbers
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)
            np.random.set_state(numpy_state)
            random.setstate(python_state)


class DqnLearner:
    """Make and use one inside `borrowed_process`."""

    def __init__(self, task: Task, vector_env: VectorEnv, recipe: DqnRecipe, root: int) -> None:
        self.share_done = 0.0  # set it, and the rates follow
        self._env = _Sb3Env(task, vector_env, root)
        self._model = DQN(
            "MlpPolicy",
            self._env,
            learning_rate=lambda _: recipe.alpha_at(self.share_done),
            buffer_size=recipe.memory,
            learning_starts=recipe.warm_up,
            batch_size=recipe.batch,
            gamma=recipe.gamma,
            train_freq=1,
            target_update_interval=recipe.target_interval * recipe.lanes,  # it counts actions
            policy_kwargs={"net_arch": list(recipe.hidden), "optimizer_kwargs": {"fused": True}},
            seed=root % 2**32,
            device="cpu",
        )
        self._model.exploration_schedule = lambda _: recipe.epsilon_at(self.share_done)
        self._model.set_logger(Logger(None, []))  # the default makes a temporary folder

    def learn_while(self, go_on: Callable[[list[tuple[int, float]]], bool]) -> None:
        """After each action of all lanes, `go_on` gets the outcome and reward of each episode that ended."""

        def after_action(*_: object) -> bool:
            ended, self._env.ended = self._env.ended, []
            return go_on(ended)

        self._model.learn(sys.maxsize, after_action, log_interval=None)

    def layers(self) -> list[Layer]:
        """Weights, inputs by outputs, and biases. The scaling is folded in, so they take raw readings."""
        arrays = [np.array(tensor.detach().numpy().T, order="C") for tensor in self._model.q_net.parameters()]
        arrays[0] = (arrays[0] / self._env.spread[:, None]).astype(np.float32)
        arrays[1] = (arrays[1] - self._env.centre @ arrays[0]).astype(np.float32)
        return list(zip(arrays[::2], arrays[1::2], strict=True))
