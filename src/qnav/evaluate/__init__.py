"""Seeded greedy trials on any body, and the files that report them."""
