"""Q-learning and SARSA: one step of them, and whole episodes in the built-in simulator."""

import math
from typing import NamedTuple

import numpy as np

from qnav.jit import loop, rule
from qnav.learn.course import Course
from qnav.learn.monitor import Monitor
from qnav.learn.recipes import Temporal
from qnav.learn.updates import epsilon_greedy, update_and_choose
from qnav.sim.episode import greedy_policy
from qnav.sim.world import World, move, observe
from qnav.task.body import Observation
from qnav.task.rules import NO_ACTION, RUNNING, SUCCESS, Reward, carried_out, ending, is_terminal, reward_for
from qnav.task.scenario import Scenario, Scenarios, choice_chance, episode_keys, scenario_for
from qnav.task.state import Floats, Ints, state_of
from qnav.task.streams import Purpose, root_key
from qnav.task.table import TABLE_SHAPE

CHECKS = 50  # of the greedy policy, over a run
CHECK_TRIALS = 200


class Learner(NamedTuple):
    q: Floats
    edges: Floats
    keep_turning: bool
    sarsa: bool
    rewards: Reward
    gamma: float
    goal_radius: float
    max_steps: int


class Moment(NamedTuple):
    """Where an episode stands after an observation. The default is before the first."""

    steps: int = -1
    outcome: int = RUNNING
    reward: float = 0.0  # so far
    goal_distance: float = 0.0
    state: int = 0
    asked: int = NO_ACTION
    action: int = NO_ACTION  # to carry out next


@rule
def learn_from(
    learner: Learner, scenario: Scenario, last: Moment, seen: Observation, alpha: float, epsilon: float
) -> Moment:
    """Update Q with what the last action led to, and choose the next."""
    q, steps = learner.q, last.steps + 1
    assert q.shape[1] == TABLE_SHAPE[1]  # lets the compiler unroll the rules' loops over the actions
    distance, heading, front, left, right = seen.readings
    state = state_of(learner.edges, distance, heading, front, left, right)
    outcome = ending(seen.collided, distance, learner.goal_radius, steps, learner.max_steps)
    chance = choice_chance(scenario, steps)
    if steps:
        reward = reward_for(learner.rewards, last.action, last.goal_distance - distance, outcome)
        terminal, sarsa, gamma = is_terminal(outcome), learner.sarsa, learner.gamma
        asked = update_and_choose(
            q, last.state, last.asked, reward, state, terminal, sarsa, alpha, gamma, epsilon, chance
        )
    else:
        reward, asked = 0.0, epsilon_greedy(q, state, epsilon, chance)
    action = carried_out(asked, last.action, learner.keep_turning)
    return Moment(steps, outcome, last.reward + reward, distance, state, asked, action)


@loop
def _learn_episodes(
    world: World,
    learner: Learner,
    scenarios: Scenarios,
    keys: Ints,
    alphas: Floats,
    epsilons: Floats,
    beginning: Moment,
    outcomes: Ints,
) -> tuple[int, float]:
    steps, reward = 0, 0.0
    for episode in range(len(keys)):
        scenario = scenario_for(scenarios, keys[episode])
        now, pose, collided = beginning, scenario.start, False
        while True:
            seen = observe(world, scenario, now.steps + 1, pose, collided)
            now = learn_from(learner, scenario, now, seen, alphas[episode], epsilons[episode])
            if now.outcome != RUNNING:
                break
            pose, collided = move(world, scenario, now.steps, pose, now.action)
        outcomes[episode] = now.outcome
        steps, reward = steps + now.steps, reward + now.reward
    return steps, reward


class TemporalLearner:
    """The first stage of every recipe. It is one chain of updates, so it runs on one core."""

    longest_block = 20_000  # episodes between checks, so that Ctrl-C is heard soon

    def __init__(
        self,
        course: Course,
        settings: Temporal,
        edges: Floats,
        keep_turning: bool,
        seed: int,
        monitor: Monitor,
    ) -> None:
        self.q, self.episodes_done = np.zeros(TABLE_SHAPE), 0
        self._course, self._settings, self._monitor = course, settings, monitor
        self._root, self._check_root = root_key(Purpose.TRAINING, seed), root_key(Purpose.SELECTION, seed)
        self._scenarios = course.scenarios(settings.anywhere, settings.conditions)
        self._check_scenarios = course.scenarios(0.0, {"nominal": 1.0})
        sarsa, limits = settings.algorithm == "sarsa", (course.task.arena.goal.radius, course.task.max_steps)
        self._learner = Learner(self.q, edges, keep_turning, sarsa, settings.reward, settings.gamma, *limits)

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
        world = self._course.world_for(self._learner.edges)
        steps, reward = _learn_episodes(
            world, self._learner, self._scenarios, *self._plan(episodes), Moment(), outcomes
        )
        self.episodes_done += len(episodes)
        self._monitor.count(len(episodes), steps, share_each * len(episodes))
        return outcomes, reward

    def _plan(self, episodes: Ints) -> tuple[Ints, Floats, Floats]:
        """Each episode's key, alpha and epsilon."""
        keys = episode_keys([self._root], int(episodes[0]), len(episodes))
        return keys, self._settings.alphas(episodes), self._settings.epsilons(episodes)

    def _check(self, outcomes: Ints, reward: float) -> float:
        """Log a block of episodes, and return the greedy policy's success after it."""
        policy = greedy_policy(self.q, self._learner.edges, self._learner.keep_turning)
        greedy = self._course.score(policy, self._check_scenarios, self._check_root, CHECK_TRIALS)
        _, (alpha,), (epsilon,) = self._plan(np.array([self.episodes_done - 1]))
        rates = {"mean_reward": reward / len(outcomes), "epsilon": float(epsilon), "alpha": float(alpha)}
        self._monitor.count_check(greedy.steps)
        self._monitor.note(self._settings.algorithm, float(np.mean(outcomes == SUCCESS)), greedy, **rates)
        return greedy.success_rate
