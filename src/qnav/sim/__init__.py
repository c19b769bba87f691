"""The built-in simulator: as compiled loops, as a body, and as a Gymnasium environment."""
