"""Statistics over trials and over training seeds."""
