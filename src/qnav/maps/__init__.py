"""Reads other programs' maps as arenas. Nothing in a map is ever run or fetched."""
