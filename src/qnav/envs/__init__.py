"""The task and the classic problems as Gymnasium environments."""

from types import ModuleType

_ENVIRONMENTS = {  # the class, and the limit of an episode unless the class has its own
    "Navigate-v0": ("qnav.envs.navigate:NavigateEnv", None),
    "Gridworld-v0": ("qnav.envs.classics:GridworldEnv", 100),
    "GardenPath-v0": ("qnav.envs.classics:GardenPathEnv", 30),
    "Lander-v0": ("qnav.envs.classics:LanderEnv", 1_000),
}


def register_environments(gymnasium: ModuleType) -> None:
    """Give Gymnasium our ids, which all begin with `qnav/`."""
    for name, (entry_point, limit) in _ENVIRONMENTS.items():
        gymnasium.register(f"qnav/{name}", entry_point=entry_point, max_episode_steps=limit)
