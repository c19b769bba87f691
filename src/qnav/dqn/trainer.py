"""A whole run of DQN, checked and validated on the very scenarios that a table's run is."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qnav.common.choices import RangeModel
from qnav.dqn.agent import NETWORK_BATCH_ACTIONS, Network
from qnav.dqn.settings import DqnRecipe, require_dqn
from qnav.learn.recipes import MAX_EPISODES
from qnav.learn.table import versions
from qnav.learn.td_learner import CHECK_TRIALS, CHECKS
from qnav.learn.trainer import VALIDATION_TRIALS, Monitor, Trained, Trainer
from qnav.learn.training_env import Score
from qnav.sim.simulator import build_model
from qnav.sim.vector_env import VectorEnv, play_together
from qnav.task.random_streams import Purpose, root_key
from qnav.task.rules import SUCCESS
from qnav.task.task import Task
from qnav.task.trial import episode_keys

if TYPE_CHECKING:
    from qnav.dqn.sb3 import DqnLearner

_LONGEST_BLOCK = 50_000  # actions between checks, so that an interrupted run loses little


class DqnTrainer(Trainer):
    """Making one also loads torch. Its run is too short to keep checkpoints."""

    algorithm = "dqn"

    def __init__(
        self, task: Task, recipe: DqnRecipe, seed: int = 0, guided: bool = False, ranges: RangeModel = "ideal"
    ) -> None:
        require_dqn()
        from qnav.dqn.sb3 import borrowed_process

        super().__init__(task, recipe.as_dict(), seed, guided, ranges)
        self.recipe, self.reward, self.gamma = recipe, recipe.reward, recipe.gamma
        self._model = build_model(self.env.task, ranges=ranges)
        with borrowed_process():
            self._score(self._network_of(self._new_learner()), Purpose.SELECTION, 1, Monitor())

    def run(self, monitor: Monitor | None = None, folder: Path = Path()) -> Trained:
        from qnav.dqn.sb3 import borrowed_process

        monitor = monitor or Monitor()
        with borrowed_process():
            monitor.start_clock()
            network = self._learn(self._new_learner(), monitor)
        validation = self._score(network, Purpose.VALIDATION, VALIDATION_TRIALS, monitor)
        network.origin = self._origin(monitor, validation) | {
            "versions": versions() | {name: version(name) for name in ("stable-baselines3", "torch")},
            "episodes_done": monitor.episodes,
        }
        return Trained(network, monitor.log, validation)

    def _weaknesses(self, trained: Trained) -> list[str]:
        longer = min(max(round(4 * trained.table.origin["episodes_done"], -3), 20_000), MAX_EPISODES)
        return [
            f"It may be undertrained. Try --episodes {longer}.",
            "The reward does not favour a way that first leads far from the goal. A table from the default "
            "recipe finds such ways: leave out --algo dqn.",
        ]

    def _new_learner(self) -> "DqnLearner":
        from qnav.dqn.sb3 import DqnLearner

        recipe = self.recipe
        distribution = self.env.trials(recipe.anywhere, recipe.conditions)
        vector_env = VectorEnv(self._model, distribution, recipe.reward, recipe.keep_turning, recipe.lanes)
        return DqnLearner(self.env.task, vector_env, recipe, root_key(Purpose.TRAINING, self.seed))

    def _network_of(self, learner: "DqnLearner") -> Network:
        return Network(learner.layers(), self.recipe.keep_turning)

    def _learn(self, learner: "DqnLearner", monitor: Monitor) -> Network:
        """Return the last network or, if told to stop, the best that was checked."""
        recipe = self.recipe
        best, best_success = self._network_of(learner), -1.0
        block: list[tuple[int, float]] = []
        actions_checked = checks = 0

        def go_on(ended: list[tuple[int, float]]) -> bool:
            nonlocal best, best_success, actions_checked, checks
            block.extend(ended)
            actions = monitor.learning_steps + recipe.lanes
            share = recipe.share_done(monitor.episodes + len(ended), actions)
            monitor.count(len(ended), recipe.lanes, share - learner.share_done)
            learner.share_done = share
            over = share == 1 or monitor.stop.is_set()
            due = int(share * CHECKS) > checks or actions - actions_checked >= _LONGEST_BLOCK
            if block and (due or over):
                network = self._network_of(learner)
                if (success := self._check(network, block, share, monitor)) >= best_success:
                    best, best_success = network, success
                actions_checked, checks = actions, int(share * CHECKS)
                block.clear()
            return not (over and monitor.log)  # even the shortest run has a line in its log

        learner.learn_while(go_on)
        return best if monitor.stop.is_set() else self._network_of(learner)

    def _check(
        self, network: Network, block: list[tuple[int, float]], share: float, monitor: Monitor
    ) -> float:
        """Log a block of episodes, and return the greedy policy's success after it."""
        outcomes, rewards = np.transpose(block)
        greedy = self._score(network, Purpose.SELECTION, CHECK_TRIALS, monitor)
        rates = {"epsilon": self.recipe.epsilon_at(share), "alpha": self.recipe.alpha_at(share)}
        monitor.note(
            "dqn", float(np.mean(outcomes == SUCCESS)), greedy, mean_reward=float(rewards.mean()), **rates
        )
        return greedy.success_rate

    def _score(self, network: Network, purpose: Purpose, trials: int, monitor: Monitor) -> Score:
        """Told to stop, it makes do with the trials done."""
        keys, batches = episode_keys([root_key(purpose, self.seed)], 0, trials), []
        rules = self._model, network.best_actions, network.keep_turning, self.env.nominal_trials
        size = NETWORK_BATCH_ACTIONS // self.env.nominal_trials.max_steps + 1
        for first in range(0, trials, size):
            batches.append(play_together(*rules, keys[first : first + size]))
            if monitor.stop.is_set():
                break
        score = Score.of(np.concatenate(batches))
        monitor.count_check(score.steps)
        return score
