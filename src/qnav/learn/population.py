"""Refines several tables side by side and breeds from the best, since each run settles on its own optimum."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qnav.learn.course import Course, Score
from qnav.learn.edges import for_refinement, shaken
from qnav.learn.monitor import Monitor
from qnav.learn.recipes import Generation, Phase, Refinement
from qnav.learn.refine import TURN_COST, Candidate
from qnav.sim.episode import greedy_policy
from qnav.task.streams import Purpose, root_key
from qnav.threads import in_order


class _Grown(NamedTuple):
    candidate: Candidate
    exploring_success: float


class Population:
    def __init__(
        self, course: Course, settings: Refinement, seed: int, jobs: int | None, monitor: Monitor
    ) -> None:
        self._course, self._settings, self._monitor = course, settings, monitor
        self._seed, self._jobs = seed, jobs
        self._planned = planned_actions(settings)

    def evolve(self, founder: Candidate, share_of_run: float) -> Candidate:
        """Return the best table, which is the founder itself if nothing beats it."""
        ranked = [_Grown(founder, 0.0)]
        failures = 1.0  # of the best table so far
        for number, planned in enumerate(self._settings.generations, 1):
            generation = _hurried(planned, failures)
            if self._monitor.stop.is_set():
                break
            if not failures and generation.shake:
                self._monitor.count(0, 0, share_of_run * _actions(generation, self._settings) / self._planned)
                continue
            parents = ranked[: generation.parents]
            grow = partial(self._grow, number, generation, parents, share_of_run / self._planned)
            children = list(in_order(grow, range(generation.children), self._jobs))
            ranked, best = self._rank(number, generation, parents + children)
            exploring_success = float(np.mean([child.exploring_success for child in children]))
            self._monitor.note(f"refinement {number}", exploring_success, best)
            failures = 1 - best.success_rate
        return ranked[0].candidate

    def _grow(
        self, number: int, generation: Generation, parents: list[_Grown], share_per_action: float, child: int
    ) -> _Grown:
        rng = np.random.default_rng(root_key(Purpose.TRAINING, self._seed, number, child) % 2**64)
        candidate = parents[child % len(parents)].candidate.copy()
        if generation.shake:
            edges = for_refinement(candidate.edges) if number == 1 else candidate.edges
            candidate = candidate.reopened(shaken(edges, generation.shake, rng))
        success = 0.0
        for phase in generation.phases:
            scenarios = self._course.scenarios(phase.anywhere, self._settings.conditions)
            for _ in range(_rounds(phase, self._settings)):
                if self._monitor.stop.is_set():
                    return _Grown(candidate, success)
                episodes, steps, successes = candidate.improve(self._course, scenarios, phase, rng)
                self._monitor.count(episodes, steps, share_per_action * phase.actions)
                success = successes / episodes
        return _Grown(candidate, success)

    def _rank(self, number: int, generation: Generation, rivals: list[_Grown]) -> tuple[list[_Grown], Score]:
        """Best first, by greedy trials on scenarios that all of them share."""
        settings = self._settings
        scenarios = self._course.scenarios(settings.ranking_anywhere, settings.conditions)
        care = 0.1 if self._monitor.stop.is_set() else min(settings.effort, 1)  # Ctrl-C should not wait long
        actions = care * generation.ranking_actions
        trials = math.ceil(actions / np.median([rival.candidate.episode_length for rival in rivals]))
        root = root_key(Purpose.SELECTION, self._seed, number)

        def score(rival: _Grown) -> Score:
            policy = greedy_policy(rival.candidate.preferences, rival.candidate.edges, True)
            result = self._course.score(policy, scenarios, root, trials)
            self._monitor.count(0, result.steps)
            return result

        scores = list(in_order(score, rivals, self._jobs))
        order = np.argsort([self._cost(it, generation.phases[-1].hurry) for it in scores], kind="stable")
        return [rivals[index] for index in order], scores[order[0]]

    def _cost(self, score: Score, hurry: float) -> float:
        drives = score.metres_to_goal / self._course.task.robot.step
        actions = drives + TURN_COST * (score.steps_to_goal - drives)
        failures = score.trials - score.successes
        return self._settings.ranking_failure * failures + hurry * actions / self._course.usual_drives


def _hurried(generation: Generation, failures: float) -> Generation:
    """Steps are saved only with what success can spare, so a hard arena gets all the care."""
    share = max(generation.affordable_failures / max(failures, generation.affordable_failures), 0.3) ** 2
    return replace(generation, phases=tuple(replace(it, hurry=share * it.hurry) for it in generation.phases))


def _rounds(phase: Phase, settings: Refinement) -> int:
    return math.ceil(phase.rounds * settings.effort)


def _actions(generation: Generation, settings: Refinement) -> int:
    return generation.children * sum(_rounds(phase, settings) * phase.actions for phase in generation.phases)


def planned_actions(settings: Refinement) -> int:
    return sum(_actions(generation, settings) for generation in settings.generations)
