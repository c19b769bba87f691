"""The Q-learning and SARSA updates (Sutton and Barto, Reinforcement Learning, sections 6.4 and 6.5).

They serve any table of states by actions. A move that does not exist has the value NO_MOVE, so it is
never chosen and never enters a maximum.
"""

import math

from qnav.common.jit import jit_inline
from qnav.task.state import Floats

NO_MOVE = -math.inf


@jit_inline
def best_action(q: Floats, state: int) -> int:
    """The row's argmax, the lowest index on a tie."""
    best, most = 0, q[state, 0]
    for action in range(1, q.shape[1]):
        if q[state, action] > most:
            best, most = action, q[state, action]
    return best


@jit_inline
def random_action(q: Floats, state: int, chance: float) -> int:
    """Any move that exists, each as likely. `chance` is uniform in [0, 1)."""
    moves = 0
    for action in range(q.shape[1]):
        moves += q[state, action] != NO_MOVE
    chosen = int(chance * moves)
    if moves < q.shape[1]:
        for action in range(q.shape[1] - 1):
            chosen += action <= chosen and q[state, action] == NO_MOVE
    return chosen


@jit_inline
def epsilon_greedy(q: Floats, state: int, epsilon: float, chance: float) -> int:
    """A random action with probability epsilon, else the best. `chance` is uniform in [0, 1)."""
    return random_action(q, state, chance / epsilon) if chance < epsilon else best_action(q, state)


@jit_inline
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


@jit_inline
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
    sarsa_update(q, state, action, reward, next_state, best_action(q, next_state), terminal, alpha, gamma)


@jit_inline
def update_and_choose(
    q: Floats,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminal: bool,
    sarsa: bool,
    rates: tuple[float, float, float],
    chance: float,
) -> int:
    """Learn from one move, and return the next. Q-learning updates first; SARSA needs its choice for that."""
    alpha, gamma, epsilon = rates
    if not sarsa:
        q_learning_update(q, state, action, reward, next_state, terminal, alpha, gamma)
    next_action = epsilon_greedy(q, next_state, epsilon, chance)
    if sarsa:
        sarsa_update(q, state, action, reward, next_state, next_action, terminal, alpha, gamma)
    return next_action
