"""Finds the policy that a name, a file or an agent stands for."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import platformdirs

from qnav.common.errors import QnavError
from qnav.common.events import Listener, Notice, ignore
from qnav.common.files import OutputFolder, user_path
from qnav.common.shipped import ANY_ARENA_POLICIES, GENERAL, locate, shipped_folder
from qnav.dqn.agent import DqnAgent, Network
from qnav.learn.agent import QLearningAgent
from qnav.learn.follower import follower_table
from qnav.learn.table import Table, is_network, sha256_of
from qnav.task.robot import Robot, load_robot

PolicySource = str | Path | QLearningAgent | DqnAgent


def built_in_name(source: object) -> str | None:
    """`general` or `follower`, which are made for each robot, unless the user has a file of that name."""
    named = isinstance(source, str | Path) and str(source).casefold() in ANY_ARENA_POLICIES
    return str(source).casefold() if named and not user_path(str(source)).is_file() else None


def load_policy(
    source: PolicySource,
    bins: Literal["classic"] | None = None,
    robot: Robot | str | Path | None = None,
    emit: Listener = ignore,
) -> tuple[Table | Network, str]:
    """The policy, and its name for the results. Only `general` and `follower` depend on `robot`."""
    if bins and (built_in_name(source) or not isinstance(source, str | Path)):
        raise QnavError("An agent, `general` and `follower` have their own bins. Leave out `bins`.")
    if isinstance(source, QLearningAgent | DqnAgent):
        return source.snapshot() if isinstance(source, QLearningAgent) else source.network, type(
            source
        ).__name__
    if name := built_in_name(source):
        return _general_table(load_robot(robot), emit) if name == GENERAL else follower_table(
            load_robot(robot)
        ), name
    path = locate("table", source)
    if not is_network(path):
        return Table.load(path, bins), Path(source).name
    if bins:
        raise QnavError(f"{path} is a DQN, which has no bins. Leave out --bins classic.")
    return Network.load(path), Path(source).name


def load_table(source: PolicySource, robot: Robot | str | Path | None, emit: Listener) -> tuple[Table, str]:
    """As `load_policy`, where a network will not do."""
    table, name = load_policy(source, None, robot, emit)
    if not isinstance(table, Table):
        raise QnavError(f"{name} is a DQN, not a table. Give a table from `qnav train --algo qlearning`.")
    return table, name


def agent_for(policy: Table | Network) -> QLearningAgent | DqnAgent:
    """One that acts on it."""
    return QLearningAgent.from_table(policy) if isinstance(policy, Table) else DqnAgent(policy)


def _general_table(robot: Robot, emit: Listener) -> Table:
    """A shipped one, or one from the user's cache. It is trained there if need be."""
    for path in (shipped_folder("tables") / GENERAL).glob("*.npy"):
        if (table := Table.load(path)).robot.same_but_for_name(robot):
            return table

    from qnav.learn.general import GeneralTrainer, general_recipe

    recipe = general_recipe(robot)
    deciding = [version("qnav"), robot.model_dump(exclude={"name"}), recipe.as_dict()]
    path = (
        platformdirs.user_cache_path("qnav")
        / GENERAL
        / f"{sha256_of(json.dumps(deciding).encode())[:16]}.npy"
    )
    with suppress(QnavError, OSError):  # if it is missing or damaged, it is trained again
        return Table.load(path)
    emit(Notice(f"Training the general table for the robot '{robot.label}'. This is done once.", "aside"))
    trainer = GeneralTrainer(robot, recipe)
    trained = trainer.run()
    assert isinstance(trained.table, Table)
    if trainer.reasons_if_poor(trained):
        rate = trained.validation.success_rate
        emit(
            Notice(
                f"It reaches only {rate:.0%} of its goals. Shorten the robot's step or its turn.", "warning"
            )
        )
    with suppress(QnavError, OSError):  # without a cache that can be written, it is trained each time
        with OutputFolder(path.parent, overwrite=True) as output:
            trained.table.write(output, path.stem)
        return Table.load(path)
    return trained.table
