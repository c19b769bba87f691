"""One round of policy search on a table and its bin edges. docs/refinement.md numbers the equations.

Many poses share each state (state aliasing), so the best table is not the fixed point of Q-learning. A round
climbs the return itself. It plays episodes with the softmax policy pi(a|s) ~ exp(theta[s, a]), and then:

- estimates each action's advantage (Schulman et al., 2016, generalised advantage estimation);
- adds that to theta, which for a softmax table is the natural policy gradient (Kakade, 2001);
- moves the edges along paired random probes (Spall, 1992, simultaneous perturbation).
"""

from typing import NamedTuple

import numpy as np

from qnav.common.jit import jit_inline, jit_loop
from qnav.learn.bin_edges import probe_sizes, tidy
from qnav.learn.recipes import Phase, Refinement
from qnav.learn.training_env import TrainingEnv
from qnav.planning.cost_to_go import CostToGo, cost_to_go_at
from qnav.sim.simulator import CompiledPolicy, SimModel, empty_trace, play
from qnav.task.metrics import Rows
from qnav.task.rules import SUCCESS, is_turn
from qnav.task.state import Floats, Ints
from qnav.task.trial import TrialDistribution, draw_trial, episode_keys


class RoundReward(NamedTuple):
    """The reward of one round, without discount."""

    endings: Floats  # by outcome
    drive_cost: float
    turn_cost: float
    progress: float  # for each unit of cost to go that is gained
    cost_to_go: CostToGo


class Critic(NamedTuple):
    """The state values V, and the sums that a round adds up for each state and action."""

    values: Floats
    trace_decay: float  # lambda
    counts: Floats
    advantages: Floats


class Probes(NamedTuple):
    """A row for each set of edges that a round tries."""

    edges: Floats
    keys: Ints  # of its episodes
    returns: Floats  # their sum, which the round fills in


@jit_inline
def add_advantages(trace: Rows, steps: int, outcome: int, reward: RoundReward, critic: Critic) -> float:
    """Add one episode to the critic's sums, from its last action to its first. Returns its score."""
    advantage, spent, next_value = 0.0, 0.0, reward.endings[outcome]
    left_at_end = left_after = reward.progress * cost_to_go_at(
        reward.cost_to_go, trace[steps]["x"], trace[steps]["y"]
    )
    for step in range(steps - 1, -1, -1):
        state, action = trace[step]["state"], trace[step]["asked"]
        left_before = reward.progress * cost_to_go_at(reward.cost_to_go, trace[step]["x"], trace[step]["y"])
        cost = reward.turn_cost if is_turn(action) else reward.drive_cost
        earned = left_before - left_after - cost  # (1)
        td_error = earned + next_value - critic.values[state]  # (2)
        advantage = td_error + critic.trace_decay * advantage  # (3)
        critic.counts[state, action] += 1.0
        critic.advantages[state, action] += advantage
        next_value, left_after, spent = critic.values[state], left_before, spent + cost
    return float(reward.endings[outcome] - spent - left_at_end)


def improved_values(critic: Critic, settings: Refinement) -> Floats:
    """Equation (4): V moves by the mean advantage of its state, which is its error."""
    visits = critic.counts.sum(axis=1)
    errors = settings.value_step_size * critic.advantages.sum(axis=1) / (visits + settings.value_pseudo_count)
    return np.asarray(critic.values + errors)


def improved_preferences(preferences: Floats, critic: Critic, phase: Phase) -> Floats:
    """Equations (5) and (6). What all of a state's actions share is V's error, so it is taken away."""
    shared = critic.advantages.sum(axis=1) / np.maximum(critic.counts.sum(axis=1), 1)
    own = critic.advantages - critic.counts * shared[:, None]
    advantages = own / (critic.counts + 1)
    moved = preferences + phase.step_size * advantages
    return np.asarray(np.maximum(moved - moved.max(axis=1, keepdims=True), phase.least_preference))


def improved_edges(edges: Floats, nudges: Floats, returns: Floats, rate: float) -> Floats:
    """Equation (7). `returns` are those of `edges + nudges`, and then of `edges - nudges`."""
    gains = returns[: len(nudges)] - returns[len(nudges) :]
    climb = (gains[:, None] * nudges).sum(axis=0) / (np.sqrt((gains * gains).sum()) + 1e-9)
    return tidy(edges + rate * climb)


@jit_loop
def _play_round(
    model: SimModel,
    policy: CompiledPolicy,
    distribution: TrialDistribution,
    probes: Probes,
    reward: RoundReward,
    critic: Critic,
    trace: Rows,
) -> tuple[int, int]:
    """Returns the actions and the successes."""
    all_steps = successes = 0
    for probe in range(len(probes.edges)):
        probed = CompiledPolicy(probes.edges[probe], policy.thresholds, policy.keep_turning, policy.committed)
        for key in probes.keys[probe]:
            steps, outcome = play(model, probed, draw_trial(distribution, key), trace)
            probes.returns[probe] += add_advantages(trace, steps, outcome, reward, critic)
            all_steps += steps
            successes += outcome == SUCCESS
    return all_steps, successes


class Candidate(NamedTuple):
    """A table under refinement."""

    preferences: Floats  # theta
    edges: Floats
    values: Floats  # V
    episode_length: float  # lately, so that a round takes about as long in any arena
    failure_rate: float = 1.0  # lately, while exploring


class RoundResult(NamedTuple):
    """The table after a round, and what the round played."""

    candidate: Candidate
    episodes: int
    steps: int
    successes: int


def usual_drives(env: TrainingEnv, settings: Refinement) -> float:
    """Those of the shortest path, but not too few: a start may be beside the goal."""
    return max(env.fewest_steps, env.task.usual_max_steps / settings.least_drives_divisor)


def refine_once(
    candidate: Candidate,
    env: TrainingEnv,
    distribution: TrialDistribution,
    phase: Phase,
    settings: Refinement,
    rng: np.random.Generator,
) -> RoundResult:
    """Play one round with the candidate, and learn from it."""
    preferences, edges, values, episode_length, failure_rate = candidate
    pairs = settings.probe_pairs
    each = max(round(phase.actions / episode_length / (2 * pairs)), 1)
    keys = episode_keys([int(rng.integers(2**63))], 0, 2 * pairs * each).reshape(2 * pairs, each)
    nudges = np.zeros((pairs, len(edges)))
    if phase.edge_rate:
        nudges = np.copysign(probe_sizes(env.task, settings), rng.random(nudges.shape) - 0.5)
        keys[pairs:] = keys[:pairs]  # opposite probes meet the same trials
    probes = Probes(edges + np.concatenate([nudges, -nudges]), keys, np.zeros(2 * pairs))

    thresholds = np.exp(preferences).cumsum(axis=1)
    policy = CompiledPolicy(edges, thresholds / thresholds[:, -1:], True, phase.committed)
    drive_cost = phase.step_cost * (1 - failure_rate) / usual_drives(env, settings)
    reward = RoundReward(
        np.array([settings.goal_reward, phase.collision_reward, phase.timeout_reward]),
        drive_cost,
        drive_cost * settings.turn_cost,
        phase.progress_reward * failure_rate,
        env.cost_to_go,
    )
    critic = Critic(values, phase.trace_decay, np.zeros_like(preferences), np.zeros_like(preferences))
    model, trace = env.model_for(probes.edges), empty_trace(distribution)
    steps, successes = _play_round(model, policy, distribution, probes, reward, critic, trace)

    improved = Candidate(
        improved_preferences(preferences, critic, phase),
        improved_edges(edges, nudges, probes.returns, phase.edge_rate),
        improved_values(critic, settings),
        steps / keys.size,
        failure_rate + settings.failure_smoothing * (1 - successes / keys.size - failure_rate),
    )
    return RoundResult(improved, keys.size, steps, successes)
