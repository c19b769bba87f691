"""Scores tables that were trained on ideal and on sonar ranges, with each of those and the rig's sonar."""

import math
import random

from qnav import QLearningAgent
from qnav.common.choices import Conditions, RangeModel
from qnav.envs.navigate import NavigateEnv
from qnav.learn.table import Table
from qnav.runs.schedule import TrialSchedule
from qnav.runs.trials import Evaluation
from qnav.task.state import MAX_RANGE
from qnav.task.task import Task
from qnav.virtual.home import built_by_hand
from qnav.virtual.physics import Room, Sonar

TRIALS = 100_000
ROOMS, TRIALS_PER_ROOM = 40, 25  # for the rig's sonar, which is slow
SETTINGS: list[tuple[RangeModel, Conditions]] = [
    ("ideal", "nominal"),
    ("sonar", "nominal"),
    ("sonar", "rough"),
]


def success_with_the_rigs_sonar(table: Table, task: Task) -> float:
    """In `rough` conditions, with walls 10 mm out of place, another sonar each trial and no safety filter."""
    agent, head, successes = QLearningAgent.from_table(table), task.robot.head, 0
    for seed in range(ROOMS):
        env = NavigateEnv(built_by_hand(task.arena, seed), task.robot, "rough")
        room = Room(env.task.arena)
        for trial in range(seed * TRIALS_PER_ROOM, (seed + 1) * TRIALS_PER_ROOM):
            sonar = Sonar(room, chance := random.Random(trial), chance)
            readings, info = env.reset(options={"trial": trial})
            agent.reset()
            while "outcome" not in info:
                x, y, heading = info["pose"]
                x, y = x + head.offset * math.cos(heading), y + head.offset * math.sin(heading)
                readings[2:] = [sonar.ping(x, y, heading + it * head.look) or MAX_RANGE for it in (0, 1, -1)]
                readings, *_, info = env.step(agent.act(agent.discretize(readings), deterministic=True))
            successes += info["is_success"]
    return successes / (ROOMS * TRIALS_PER_ROOM)


def print_row(name: str) -> None:
    table = Table.load(name)
    assert table.arena
    task = Task(table.arena, table.robot)
    scores = [
        Evaluation(table, TrialSchedule(task, conditions), TRIALS, ranges=ranges).metrics()
        for ranges, conditions in SETTINGS
    ]
    cells = [f"{100 * score['success_rate']:.2f}" for score in scores]
    cells += f"{100 * success_with_the_rigs_sonar(table, task):.1f}", f"{scores[1]['mean_steps']:.1f}"
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Table | Ideal % | Sonar % | Sonar, rough % | The rig's sonar % | Steps with sonar |")
    print("|---" * 6 + "|")
    for name in "obstacle12", "obstacle12_sonar", "kit_room", "kit_room_sonar":
        print_row(name)
