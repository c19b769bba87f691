"""Teach a cheap two-wheel robot to drive round walls with a 648-state Q-table."""

from typing import TYPE_CHECKING, Any

import gymnasium

from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.learn.agent import QLearningAgent

__all__ = ["QLearningAgent", "QnavError"]

gymnasium.register("qnav/Navigate-v0", entry_point="qnav.sim.env:NavigateEnv")
gymnasium.register("qnav/Gridworld-v0", entry_point="qnav.classics.envs:GridworldEnv", max_episode_steps=100)
gymnasium.register("qnav/GardenPath-v0", entry_point="qnav.classics.envs:GardenPathEnv", max_episode_steps=30)
gymnasium.register("qnav/Lander-v0", entry_point="qnav.classics.envs:LanderEnv", max_episode_steps=1_000)


def __getattr__(name: str) -> Any:
    if name != "QLearningAgent":
        raise AttributeError(f"module 'qnav' has no attribute '{name}'")
    from qnav.learn.agent import QLearningAgent  # brings in numba, which `qnav --help` should not wait for

    return QLearningAgent
