"""Refines several tables side by side and breeds from the best, since each run settles on its own optimum."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from qnav.common.threads import in_order
from qnav.learn.bin_edges import mutated
from qnav.learn.recipes import Generation, Refinement
from qnav.learn.refinement import Candidate, refine_once, usual_drives
from qnav.learn.table import TABLE_SHAPE
from qnav.learn.trainer import Monitor
from qnav.learn.training_env import Score, TrainingEnv
from qnav.sim.simulator import greedy_policy
from qnav.task.random_streams import Purpose, root_key
from qnav.task.state import STATES, Bins, Floats

_RANKING_SHARE_AT_STOP = 0.1  # of the usual trials, so that Ctrl-C does not wait long


class Population:
    """Runs the generations of `settings`. The result depends on the seed, and not on `jobs`."""

    def __init__(
        self, env: TrainingEnv, settings: Refinement, seed: int, jobs: int | None, monitor: Monitor
    ) -> None:
        self._env, self._settings, self._monitor = env, settings, monitor
        self._seed, self._jobs = seed, jobs

    def compile(self) -> None:
        """Play the smallest possible round, so that later ones can be timed."""
        founder = self._founder(np.zeros(TABLE_SHAPE), Bins().edges())
        phase, rng = replace(self._settings.generations[0].phases[0], actions=1), np.random.default_rng(0)
        refine_once(founder, self._env, self._env.nominal_trials, phase, self._settings, rng)

    def evolve(self, q: Floats, edges: Floats, share_of_run: float) -> Candidate:
        """Return the best table, which is that of the Q-values itself if nothing beats it."""
        settings, ranked, failures = self._settings, [self._founder(q, edges)], 1.0
        share_per_action = share_of_run / settings.planned_actions
        for number, planned in enumerate(settings.generations, 1):
            generation = self._with_affordable_step_cost(planned, failures)
            if self._monitor.stop.is_set():
                break
            if not failures and generation.mutation_scale:  # other edges cannot do better
                self._monitor.count(0, 0, share_per_action * settings.actions_of(generation))
                continue
            parents = ranked[: generation.parents]
            breed = partial(self._breed, number, generation, parents, share_per_action)
            children, successes = zip(*in_order(breed, range(generation.children), self._jobs), strict=True)
            ranked, best = self._rank(number, generation, [*parents, *children])
            self._monitor.note(f"refinement {number}", float(np.mean(successes)), best)
            failures = 1 - best.success_rate
        return ranked[0]

    def _founder(self, q: Floats, edges: Floats) -> Candidate:
        settings = self._settings
        preferences = (q - q.max(axis=1, keepdims=True)) / settings.temperature
        length = self._env.task.usual_max_steps / settings.first_episode_divisor
        return Candidate(
            np.maximum(preferences, settings.reopened_preference), edges, np.zeros(STATES), length
        )

    def _with_affordable_step_cost(self, generation: Generation, failures: float) -> Generation:
        """The step cost is lowered while the best table fails often, so that success comes before speed."""
        affordable = generation.affordable_failures
        share = max(affordable / max(failures, affordable), self._settings.least_affordable_share) ** 2
        phases = tuple(replace(phase, step_cost=share * phase.step_cost) for phase in generation.phases)
        return replace(generation, phases=phases)

    def _breed(
        self,
        number: int,
        generation: Generation,
        parents: list[Candidate],
        share_per_action: float,
        child: int,
    ) -> tuple[Candidate, float]:
        """One child of the generation, and its success in its last round."""
        settings, candidate, success = self._settings, parents[child % len(parents)], 0.0
        rng = np.random.default_rng(root_key(Purpose.TRAINING, self._seed, number, child) % 2**64)
        if generation.mutation_scale:
            edges = candidate.edges * settings.first_edge_scale if number == 1 else candidate.edges
            candidate = candidate._replace(
                preferences=np.maximum(candidate.preferences, settings.reopened_preference),
                edges=mutated(edges, generation.mutation_scale, settings, rng),
            )
        for phase in generation.phases:
            distribution = self._env.trials(phase.anywhere, settings.conditions)
            for _ in range(settings.rounds_of(phase)):
                if self._monitor.stop.is_set():
                    return candidate, success
                candidate, episodes, steps, successes = refine_once(
                    candidate, self._env, distribution, phase, settings, rng
                )
                self._monitor.count(episodes, steps, share_per_action * phase.actions)
                success = successes / episodes
        return candidate, success

    def _rank(
        self, number: int, generation: Generation, rivals: list[Candidate]
    ) -> tuple[list[Candidate], Score]:
        """Best first, by greedy trials that all of them share. Also returns the best one's score."""
        settings = self._settings
        distribution = self._env.trials(settings.ranking_anywhere, settings.conditions)
        share = _RANKING_SHARE_AT_STOP if self._monitor.stop.is_set() else min(settings.effort, 1)
        trials = math.ceil(
            share * generation.ranking_actions / np.median([it.episode_length for it in rivals])
        )
        root = root_key(Purpose.SELECTION, self._seed, number)

        def score(rival: Candidate) -> Score:
            result = self._env.score(
                greedy_policy(rival.preferences, rival.edges, True), distribution, root, trials
            )
            self._monitor.count(0, result.steps)
            return result

        scores = list(in_order(score, rivals, self._jobs))
        order = np.argsort([self._cost(it, generation.phases[-1].step_cost) for it in scores], kind="stable")
        return [rivals[index] for index in order], scores[order[0]]

    def _cost(self, score: Score, step_cost: float) -> float:
        """Equation (8)."""
        settings, drives = self._settings, score.metres_to_goal / self._env.task.robot.step
        actions = drives + settings.turn_cost * (score.steps_to_goal - drives)
        failures = score.trials - score.successes
        return settings.ranking_failure * failures + step_cost * actions / usual_drives(self._env, settings)
