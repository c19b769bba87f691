"""Webots: its world files, its launch, and its robot as a backend."""
