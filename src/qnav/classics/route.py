"""Where a policy leads in a model with no chance in it: to an ending, or round a loop."""

import itertools
import math
from dataclasses import dataclass

from qnav.classics.model import Model
from qnav.task.state import Ints


@dataclass(frozen=True)
class Route:
    states: list[int]  # a loop's route stops on first coming back to a state
    rewards: list[float]
    lap_start: int | None  # where in `states` the loop begins

    @property
    def lap(self) -> list[int]:
        return [] if self.lap_start is None else self.states[self.lap_start :]

    @property
    def lap_reward(self) -> float | None:
        return None if self.lap_start is None else math.fsum(self.rewards[self.lap_start :])

    def episode_rewards(self, max_steps: int) -> list[float]:
        """A loop goes on up to the step limit."""
        if self.lap_start is None:
            return self.rewards
        for_ever = itertools.chain(self.rewards, itertools.cycle(self.rewards[self.lap_start :]))
        return list(itertools.islice(for_ever, max_steps))


def follow(model: Model, policy: Ints, start: int) -> Route:
    states, rewards, places = [start], [], {start: 0}
    while True:
        ((_, state, reward, terminal),) = model.outcomes(states[-1], int(policy[states[-1]]))
        states.append(state)
        rewards.append(reward)
        if terminal or state in places:
            return Route(states, rewards, None if terminal else places[state])
        places[state] = len(rewards)
