"""The textbook rules (Sutton and Barto, Reinforcement Learning, sections 6.4 and 6.5)."""

from qnav.jit import rule
from qnav.task.rules import greedy_action
from qnav.task.state import Floats


@rule
def epsilon_greedy(q: Floats, state: int, epsilon: float, chance: float) -> int:
    """A random action with probability epsilon, else the best. `chance` is uniform in [0, 1)."""
    return int(chance / epsilon * q.shape[1]) if chance < epsilon else greedy_action(q, state)


@rule
def sarsa_update(
    q: Floats,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    next_action: int,
    terminal: bool,
    alpha: float,
    gamma: float,
) -> None:
    """Move Q towards the reward plus the value of the action that comes next."""
    q_next = 0.0 if terminal else q[next_state, next_action]
    q[state, action] += alpha * (reward + gamma * q_next - q[state, action])


@rule
def q_learning_update(
    q: Floats,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminal: bool,
    alpha: float,
    gamma: float,
) -> None:
    """The same, as if the best action came next."""
    sarsa_update(q, state, action, reward, next_state, greedy_action(q, next_state), terminal, alpha, gamma)
