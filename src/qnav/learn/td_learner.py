"""Q-learning and SARSA: one step of them, and whole episodes in the built-in simulator."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_inline, jit_loop
from qnav.learn.recipes import TDSettings
from qnav.learn.table import TABLE_SHAPE
from qnav.learn.trainer import Monitor
from qnav.learn.training_env import TrainingEnv, nominal_score
from qnav.learn.update_rules import epsilon_greedy, update_and_choose
from qnav.sim.simulator import SimModel, advance, greedy_policy
from qnav.task.backend import choice_chance
from qnav.task.random_streams import Purpose, root_key
from qnav.task.rules import NO_ACTION, RUNNING, SUCCESS, Reward, carried_out, is_terminal, reward_for
from qnav.task.state import Floats, Ints, discretize
from qnav.task.trial import Step, Trial, TrialDistribution, draw_trial, episode_keys

CHECKS = 50  # of the greedy policy, over a run
CHECK_TRIALS = 200
_EPISODES_A_TURN = 50  # in one arena, where there are several


class TDRule(NamedTuple):
    """The table that is being learned, and what stays the same through the run."""

    q: Floats
    edges: Floats
    keep_turning: bool
    sarsa: bool
    rewards: Reward
    gamma: float


class Decision(NamedTuple):
    """What the learner keeps from one step to the next. The default is before the first."""

    total_reward: float = 0.0
    goal_distance: float = 0.0
    state: int = 0
    asked: int = NO_ACTION
    action: int = NO_ACTION  # to carry out next


@jit_inline
def learn_from(
    rule: TDRule, trial: Trial, last: Decision, step: Step, alpha: float, epsilon: float
) -> Decision:
    """Update Q with what the last action led to, and choose the next."""
    q, distance = rule.q, step.seen.readings.goal_distance
    assert q.shape[1] == TABLE_SHAPE[1]  # lets the compiler unroll the rules' loops over the actions
    state, chance = discretize(rule.edges, step.seen.readings), choice_chance(trial.scenario, step.number)
    if step.number:
        reward = reward_for(rule.rewards, last.action, last.goal_distance - distance, step.outcome)
        terminal, rates = is_terminal(step.outcome), (alpha, rule.gamma, epsilon)
        asked = update_and_choose(
            q, last.state, last.asked, reward, state, terminal, rule.sarsa, rates, chance
        )
    else:
        reward, asked = 0.0, epsilon_greedy(q, state, epsilon, chance)
    action = carried_out(asked, last.action, rule.keep_turning)
    return Decision(last.total_reward + reward, distance, state, asked, action)


@jit_loop
def _learn_episodes(
    model: SimModel,
    rule: TDRule,
    distribution: TrialDistribution,
    plan: tuple[Ints, Floats, Floats],
    outcomes: Ints,
) -> tuple[int, float]:
    (keys, alphas, epsilons), steps, reward = plan, 0, 0.0
    for episode in range(len(keys)):
        trial = draw_trial(distribution, keys[episode])
        number, pose, decision = 0, trial.scenario.start, Decision(0.0, 0.0, 0, NO_ACTION, NO_ACTION)
        while True:
            step = advance(model, trial, number, pose, decision.action)
            decision = learn_from(rule, trial, decision, step, alphas[episode], epsilons[episode])
            if step.outcome != RUNNING:
                break
            number, pose = number + 1, step.seen.pose
        outcomes[episode] = step.outcome
        steps, reward = steps + number, reward + decision.total_reward
    return steps, reward


class TDLearner:
    """The first stage of every recipe. It is one chain of updates, so it runs on one core."""

    longest_block = 20_000  # episodes between checks, so that Ctrl-C is heard soon

    def __init__(
        self,
        envs: Sequence[TrainingEnv],
        settings: TDSettings,
        edges: Floats,
        keep_turning: bool,
        seed: int,
        monitor: Monitor,
    ) -> None:
        self.q, self.episodes_done = np.zeros(TABLE_SHAPE), 0
        self._envs, self._settings, self._monitor = envs, settings, monitor
        self._root, self._check_root = root_key(Purpose.TRAINING, seed), root_key(Purpose.SELECTION, seed)
        self._distributions = [env.trials(settings.anywhere, settings.conditions) for env in envs]
        sarsa = settings.algorithm == "sarsa"
        self._rule = TDRule(self.q, edges, keep_turning, sarsa, settings.reward, settings.gamma)

    def train(self, share_of_run: float) -> Floats:
        """Return the last Q-values or, if told to stop, the best that were checked."""
        settings = self._settings
        best, best_success = self.q, -1.0
        block = min(math.ceil(settings.episodes / CHECKS), self.longest_block)
        while self.episodes_done < settings.episodes:
            episodes = np.arange(self.episodes_done, min(self.episodes_done + block, settings.episodes))
            outcomes, reward = self.learn(episodes, share_of_run / settings.episodes)
            if len(outcomes) and (success := self._check(outcomes, reward)) >= best_success:
                best, best_success = self.q.copy(), success
            if self._monitor.stop.is_set():
                return best
        return self.q

    def learn(self, episodes: Ints, share_each: float = 0.0) -> tuple[Ints, float]:
        """Learn from the episodes of these numbers. Returns the outcomes of those done, and their reward."""
        outcomes = np.empty(len(episodes), np.int64)
        steps, reward, plan = 0, 0.0, self._plan(episodes)
        turn = _EPISODES_A_TURN if len(self._envs) > 1 else len(episodes)
        for first in range(0, len(episodes), turn):
            arena, part = episodes[first] // turn % len(self._envs), slice(first, first + turn)
            model, (keys, alphas, epsilons) = self._envs[arena].model_for(self._rule.edges), plan
            more_steps, more_reward = _learn_episodes(
                model,
                self._rule,
                self._distributions[arena],
                (keys[part], alphas[part], epsilons[part]),
                outcomes[part],
            )
            steps, reward = steps + more_steps, reward + more_reward
        self.episodes_done += len(episodes)
        self._monitor.count(len(episodes), steps, share_each * len(episodes))
        return outcomes, reward

    def _plan(self, episodes: Ints) -> tuple[Ints, Floats, Floats]:
        """Each episode's key, alpha and epsilon."""
        keys = episode_keys([self._root], int(episodes[0]), len(episodes))
        return keys, self._settings.alphas(episodes), self._settings.epsilons(episodes)

    def _check(self, outcomes: Ints, reward: float) -> float:
        """Log a block of episodes, and return the greedy policy's success after it."""
        policy = greedy_policy(self.q, self._rule.edges, self._rule.keep_turning)
        greedy = nominal_score(self._envs, policy, self._check_root, CHECK_TRIALS)
        _, (alpha,), (epsilon,) = self._plan(np.array([self.episodes_done - 1]))
        rates = {"mean_reward": reward / len(outcomes), "epsilon": float(epsilon), "alpha": float(alpha)}
        self._monitor.count_check(greedy.steps)
        self._monitor.note(self._settings.algorithm, float(np.mean(outcomes == SUCCESS)), greedy, **rates)
        return greedy.success_rate
