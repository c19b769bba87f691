"""A simulated room, for rehearsing without hardware."""
