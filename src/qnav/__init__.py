"""Teach a cheap two-wheel robot to drive round walls with a 648-state Q-table."""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from qnav.common.errors import QnavError
from qnav.envs import register_environments

if TYPE_CHECKING:
    from qnav.learn.agent import QLearningAgent
    from qnav.navigator import Navigator

__all__ = ["Navigator", "QLearningAgent", "QnavError"]

# Now or as soon as Gymnasium is imported, so that `qnav --help` need not wait for it.
wrapt.register_post_import_hook(register_environments, "gymnasium")


def __getattr__(name: str) -> Any:
    """These bring in numba, which `qnav --help` should not wait for."""
    modules = {"Navigator": "qnav.navigator", "QLearningAgent": "qnav.learn.agent"}
    if name not in modules:
        raise AttributeError(f"module 'qnav' has no attribute '{name}'")
    return getattr(importlib.import_module(modules[name]), name)
