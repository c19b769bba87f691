"""Route finding: exact shortest paths, the cost to go, and a grid planner that keeps clear of obstacles."""
