"""Q-learning and SARSA in the built-in simulator, as one compiled loop."""

import math

import numpy as np

from qnav.jit import loop
from qnav.learn.course import Course
from qnav.learn.monitor import Monitor
from qnav.learn.recipes import Recipe
from qnav.learn.updates import epsilon_greedy, q_learning_update, sarsa_update
from qnav.sim.episode import greedy_policy
from qnav.sim.world import World, move, observe
from qnav.task.rules import NO_ACTION, RUNNING, SUCCESS, Reward, carried_out, ending, is_terminal, reward_for
from qnav.task.scenario import Scenarios, choice_chance, episode_keys, scenario_for
from qnav.task.state import Floats, Ints, state_of
from qnav.task.streams import Purpose, root_key
from qnav.task.table import TABLE_SHAPE

_CHECKS = 50  # of the greedy policy, over a run
_CHECK_TRIALS = 200
_LONGEST_BLOCK = 20_000  # episodes between checks, so that Ctrl-C is heard soon


@loop
def _learn_episodes(
    world: World,
    scenarios: Scenarios,
    keys: Ints,
    q: Floats,
    edges: Floats,
    keep_turning: bool,
    sarsa: bool,
    rewards: Reward,
    gamma: float,
    alphas: Floats,
    epsilons: Floats,
    outcomes: Ints,
) -> tuple[int, float]:
    """Learn from one episode for each key, and return the number of actions and the reward in all."""
    all_steps, all_reward = 0, 0.0
    for episode in range(len(keys)):
        scenario, alpha, epsilon = scenario_for(scenarios, keys[episode]), alphas[episode], epsilons[episode]
        pose, collided, steps = scenario.start, False, 0
        state, asked, action, last_distance = 0, NO_ACTION, NO_ACTION, 0.0
        while True:
            distance, heading, front, left, right = observe(world, scenario, steps, pose, collided).readings
            next_state = state_of(edges, distance, heading, front, left, right)
            outcome = ending(collided, distance, world.goal_radius, steps, world.max_steps)
            reward, terminal = (
                reward_for(rewards, action, last_distance - distance, outcome),
                is_terminal(outcome),
            )
            # Q-learning updates and then chooses; SARSA needs its choice for the update.
            if steps and not sarsa:
                q_learning_update(q, state, asked, reward, next_state, terminal, alpha, gamma)
            next_asked = epsilon_greedy(q, next_state, epsilon, choice_chance(scenario, steps))
            if steps and sarsa:
                sarsa_update(q, state, asked, reward, next_state, next_asked, terminal, alpha, gamma)
            all_reward += reward if steps else 0.0
            if outcome != RUNNING:
                break
            state, asked, last_distance = next_state, next_asked, distance
            action = carried_out(asked, action, keep_turning)
            pose, collided = move(world, scenario, steps, pose, action)
            steps += 1
        outcomes[episode] = outcome
        all_steps += steps
    return all_steps, all_reward


class TemporalLearner:
    """The first stage of every recipe. It is one chain of updates, so it runs on one core."""

    def __init__(self, course: Course, recipe: Recipe, edges: Floats, seed: int, monitor: Monitor) -> None:
        self._course, self._recipe, self._edges, self._monitor = course, recipe, edges, monitor
        self._root, self._check_root = root_key(Purpose.TRAINING, seed), root_key(Purpose.SELECTION, seed)
        self._scenarios = course.scenarios(recipe.temporal.anywhere, recipe.temporal.conditions)
        self._check_scenarios = course.scenarios(0.0, {"nominal": 1.0})
        self.q = np.zeros(TABLE_SHAPE)

    def train(self, share_of_run: float) -> Floats:
        """Return the last Q-values or, if told to stop, the best that were checked."""
        settings, monitor = self._recipe.temporal, self._monitor
        best, best_success = self.q, -1.0
        block = min(math.ceil(settings.episodes / _CHECKS), _LONGEST_BLOCK)
        for first in range(0, settings.episodes, block):
            episodes = np.arange(first, min(first + block, settings.episodes))
            outcomes, steps, reward = self.learn(episodes)
            policy = greedy_policy(self.q, self._edges, self._recipe.keep_turning)
            greedy = self._course.score(policy, self._check_scenarios, self._check_root, _CHECK_TRIALS)
            share = share_of_run * len(episodes) / settings.episodes
            monitor.count(len(episodes) + greedy.trials, steps + greedy.steps, share)
            monitor.note(
                settings.algorithm,
                float(np.mean(outcomes == SUCCESS)),
                greedy,
                mean_reward=reward / len(episodes),
                epsilon=float(settings.epsilons(episodes)[-1]),
                alpha=float(settings.alphas(episodes)[-1]),
            )
            if greedy.success_rate >= best_success:
                best, best_success = self.q.copy(), greedy.success_rate
            if monitor.stop.is_set():
                return best
        return self.q

    def learn(self, episodes: Ints) -> tuple[Ints, int, float]:
        """Learn from the episodes of these numbers. Returns their outcomes, actions and reward."""
        settings, outcomes = self._recipe.temporal, np.empty(len(episodes), np.int64)
        steps, reward = _learn_episodes(
            self._course.world_for(self._edges),
            self._scenarios,
            episode_keys([self._root], int(episodes[0]), len(episodes)),
            self.q,
            self._edges,
            self._recipe.keep_turning,
            settings.algorithm == "sarsa",
            settings.reward,
            settings.gamma,
            settings.alphas(episodes),
            settings.epsilons(episodes),
            outcomes,
        )
        return outcomes, steps, reward
