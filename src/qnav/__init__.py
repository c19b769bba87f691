"""Teach a cheap two-wheel robot to drive round walls with a 648-state Q-table."""

from typing import TYPE_CHECKING, Any

import wrapt

from qnav.common.errors import QnavError
from qnav.envs import register_environments

if TYPE_CHECKING:
    from qnav.learn.agent import QLearningAgent

__all__ = ["QLearningAgent", "QnavError"]

# Now or as soon as Gymnasium is imported, so that `qnav --help` need not wait for it.
wrapt.register_post_import_hook(register_environments, "gymnasium")


def __getattr__(name: str) -> Any:
    if name != "QLearningAgent":
        raise AttributeError(f"module 'qnav' has no attribute '{name}'")
    from qnav.learn.agent import QLearningAgent  # brings in numba, which `qnav --help` should not wait for

    return QLearningAgent
