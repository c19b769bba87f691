"""Makes a Gymnasium environment so that one seed always gives the same world."""

import pickle
import random
import warnings
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map

from qnav.errors import QnavError
from qnav.task.streams import Purpose, root_key

Env = gymnasium.Env[Any, Any]


def make_seeded(env_id: str, arguments: dict[str, Any], seed: int) -> tuple[Env, bool]:
    """The environment, and whether the seed shaped it. `reset` seeds only what happens after this."""
    map_seed = root_key(Purpose.TRAINING, seed, "map") % 2**32
    env, drew = _make_with_globals_seeded(env_id, arguments, map_seed)
    given = env.spec.kwargs if env.spec else {}
    if isinstance(env.unwrapped, FrozenLakeEnv) and given.get("desc") is given.get("map_name", "") is None:
        return _make(env_id, arguments | {"desc": generate_random_map(seed=map_seed)}), True
    if layout := _layout_of(env):
        with closing(_make_with_globals_seeded(env_id, arguments, map_seed)[0]) as again:
            if _layout_of(again) != layout:
                raise QnavError(
                    f"{env_id} is another world each time that it is made, so its table would fit no other "
                    "run. Give it a map or a seed of its own with --env-arg."
                )
    return env, drew


def map_of(env: Env) -> list[str] | None:
    """The rows of letters that Gymnasium's toy-text environments keep as `desc`."""
    letters = np.asarray(getattr(env.unwrapped, "desc", None))
    is_map = letters.ndim == 2 and letters.dtype.kind in "SU"
    return ["".join(row) for row in letters.astype(str).tolist()] if is_map else None


def _layout_of(env: Env) -> object:
    """What stays the same from one episode to the next, if the environment shows it."""
    model = getattr(env.unwrapped, "P", None)
    return map_of(env) or (repr(model) if isinstance(model, dict | list) else None)


def _make_with_globals_seeded(env_id: str, arguments: dict[str, Any], seed: int) -> tuple[Env, bool]:
    """Also tells whether it drew from the global generators, which are then put back as they were."""
    theirs = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    try:
        env = _make(env_id, arguments)
        return env, pickle.dumps((random.getstate(), np.random.get_state())) != before
    finally:
        random.setstate(theirs[0])
        np.random.set_state(theirs[1])


def _make(env_id: str, arguments: dict[str, Any]) -> Env:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", ".*(latest versioned|is out of date)"
            )  # the output names the id
            return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound) as error:
        raise QnavError(
            f"Unknown problem '{env_id}'. Use gridworld, gardenpath, lander, a grid's .toml file or a "
            f"Gymnasium id. For an id from another package, put that package's name in front: "
            f"package:{env_id.rpartition(':')[2]}. Gymnasium says: {error}"
        ) from None
    except Exception as error:  # the environment's own code may raise anything
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise QnavError(
            f"Gymnasium cannot make '{env_id}' ({type(error).__name__}: {cause:.300}). "
            "Check the id and its arguments."
        ) from None
