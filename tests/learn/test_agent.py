import copy
import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from qnav import QLearningAgent, QnavError
from qnav.task.rules import BACK, FORWARD, LEFT, RIGHT


@pytest.fixture
def agent():
    agent = QLearningAgent(alpha=0.5, gamma=0.9, arena="obstacle12")
    agent.q_table[1] = [0, 0, 2, 0]
    agent.q_table[2] = [1, 4, 3, 10]
    return agent


def test_q_learning_by_hand(agent):
    agent.learn(1, LEFT, -1.0, 2)
    assert agent.q_table[1].tolist() == [0, 0, 5, 0]  # 2 + 0.5 * (-1 + 0.9 * 10 - 2)


def test_sarsa_by_hand(agent):
    agent.learn(1, LEFT, -1.0, 2, next_action=BACK)
    assert agent.q_table[1] == pytest.approx([0, 0, 2.3, 0])  # 2 + 0.5 * (-1 + 0.9 * 4 - 2)


@pytest.mark.parametrize("next_action", [None, BACK])
def test_nothing_follows_a_terminal_state(agent, next_action):
    agent.learn(1, LEFT, -1.0, 2, terminated=True, next_action=next_action)
    assert agent.q_table[1, LEFT] == 0.5  # 2 + 0.5 * (-1 - 2)


def test_keep_turning_and_reset(agent):
    assert [agent.act(state, deterministic=True) for state in (1, 2, 2, 0, 2, 1)] == [LEFT] * 3 + [
        FORWARD
    ] + [RIGHT] * 2
    agent.reset()
    assert agent.act(1, deterministic=True) == LEFT


def test_keep_turning_covers_exploring(agent):
    agent.epsilon = 1
    actions = "".join(str(agent.act(0)) for _ in range(2_000))
    assert set(actions) == set("0123") and "23" not in actions and "32" not in actions


def test_the_action_asked_for_gets_the_credit(agent):
    first, second = agent.act(1, deterministic=True), agent.act(2, deterministic=True)
    assert first == second == LEFT
    agent.learn(1, first, -1.0, 2, next_action=second)
    assert agent.q_table[1, LEFT] == 5  # from the 10 of RIGHT, not the 3 of LEFT
    agent.learn(2, second, 0.0, 0)
    assert agent.q_table[2].tolist() == [1, 4, 3, 5]


def test_exploration_is_seeded_and_uniform():
    first, again, other = (
        [a.act(0) for _ in range(8_000)] for a in (QLearningAgent(s, epsilon=0.4) for s in (1, 1, 2))
    )
    assert first == again != other
    assert np.bincount(first) / 8_000 == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.015)


@pytest.mark.parametrize("kind", [list, tuple, np.array, np.float32, lambda values: list(np.array(values))])
def test_readings_of_any_kind(kind):
    assert QLearningAgent().discretize(kind([1, 0, 2, 0.2, 0])) == ((1 * 8 + 4) * 3 + 2) * 9 + 1 * 3 + 0


@pytest.mark.parametrize("readings", [[1, 2, 3], [1, 0, math.nan, 1, 1], "abcde", None, np.zeros((5, 2))])
def test_bad_readings(readings):
    with pytest.raises(QnavError, match="five numbers"):
        QLearningAgent().discretize(readings)


@pytest.mark.parametrize("state", [-1, 648, 1.5, None])
def test_bad_states(agent, state):
    for call in (
        lambda: agent.act(state),
        lambda: agent.learn(state, 0, 0, 0),
        lambda: agent.learn(0, 0, 0, state),
    ):
        with pytest.raises(QnavError, match="0 to 647"):
            call()


def test_preferences_refuse_updates():
    with pytest.raises(QnavError, match="preferences"):
        QLearningAgent().load("obstacle12").learn(0, 0, 0.0, 0)


def test_a_copy_is_its_own_agent(agent):
    twin = copy.deepcopy(agent)
    twin.learn(1, LEFT, -1.0, 2)
    assert (agent.q_table[1, LEFT], twin.q_table[1, LEFT]) == (2, 5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options", [{}, {"arena": "kit_room", "robot": "kit", "conditions": "rough", "start": "anywhere"}]
)
def test_gymnasium_accepts_the_environment(options):
    env = gymnasium.make("qnav:qnav/Navigate-v0", render_mode="rgb_array", **options).unwrapped
    check_env(env)
    env.reset(seed=0)
    before = env.render()
    env.step(FORWARD)
    assert (env.render() != before).any()


def test_a_timeout_truncates_and_a_collision_terminates():
    env = gymnasium.make("qnav:qnav/Navigate-v0", arena="no_obstacle")
    env.reset(seed=0)
    steps = [env.step(LEFT) for _ in range(150)]
    assert [step[2:4] for step in steps] == [(False, False)] * 149 + [(False, True)]
    assert steps[0][1] == pytest.approx(-0.02)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(LEFT)
    env.reset(seed=0)
    while not (step := env.step(FORWARD))[2]:
        pass
    assert step[4]["outcome"] == "collision" and step[1] < -1 and not step[3]


def test_the_agent_learns_in_the_environment():
    env, agent = (
        gymnasium.make("qnav:qnav/Navigate-v0", arena="no_obstacle"),
        QLearningAgent(arena="no_obstacle"),
    )
    successes = []
    for episode in range(1_000):
        agent.reset()
        agent.epsilon = 0.99**episode
        state, done = agent.discretize(env.reset(seed=episode)[0]), False
        while not done:
            action = agent.act(state)
            readings, reward, terminated, truncated, info = env.step(action)
            next_state = agent.discretize(readings)
            agent.learn(state, action, reward, next_state, terminated)
            state, done = next_state, terminated or truncated
        successes.append(info["is_success"])
    assert np.mean(successes[:30]) < 0.2 and np.mean(successes[-100:]) > 0.9
