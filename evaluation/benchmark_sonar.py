"""How the shipped tables do if their ranges come from the virtual rig's sonar alone, and not from the map."""

import math
import random

from qnav import QLearningAgent
from qnav.envs.navigate import NavigateEnv
from qnav.task.state import MAX_RANGE
from qnav.virtual.physics import Room, Sonar

TRIALS = 2_000


def success_rate(arena: str, robot: str) -> float:
    env, agent = NavigateEnv(arena, robot), QLearningAgent().load(arena)
    room, head, successes = Room(env.task.arena), env.task.robot.head, 0
    for trial in range(TRIALS):
        sonar = Sonar(room, chance := random.Random(trial), chance)  # another sonar for each trial
        readings, info = env.reset(options={"trial": trial})
        agent.reset()
        while "outcome" not in info:
            x, y, heading = info["pose"]
            x, y = x + head.offset * math.cos(heading), y + head.offset * math.sin(heading)
            readings[2:] = [sonar.ping(x, y, heading + side * head.look) or MAX_RANGE for side in (0, 1, -1)]
            readings, *_, info = env.step(agent.act(agent.discretize(readings), deterministic=True))
        successes += info["is_success"]
    return successes / TRIALS


if __name__ == "__main__":
    for arena, robot in ("obstacle12", "benchmark"), ("kit_room", "kit"):
        print(f"{arena}: {success_rate(arena, robot):.1%} of {TRIALS:,} trials with the sonar alone")
