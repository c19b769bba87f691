"""The navigation task, written once for every backend: arena, robot, trials, state, rules and metrics."""
