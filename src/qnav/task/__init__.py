"""The navigation task, written once for every body: arena, robot, state, rules, metrics and tables."""
