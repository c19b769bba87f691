"""DQN on the five continuous readings. Only `learner` needs stable-baselines3 and torch."""
