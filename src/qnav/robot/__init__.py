"""The physical robot: checking it, calibrating its motors, and running trials on it safely."""
