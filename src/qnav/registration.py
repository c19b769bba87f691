"""Registers the Gymnasium ids, without making `qnav --help` wait for Gymnasium and numpy."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ENVIRONMENTS = {  # the class, and the limit of an episode unless the class has its own
    "Navigate-v0": ("qnav.sim.env:NavigateEnv", None),
    "Gridworld-v0": ("qnav.classics.envs:GridworldEnv", 100),
    "GardenPath-v0": ("qnav.classics.envs:GardenPathEnv", 30),
    "Lander-v0": ("qnav.classics.envs:LanderEnv", 1_000),
}


def register_environments() -> None:
    """Now if Gymnasium has been imported, or else as soon as it is."""
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _GymnasiumFinder())


def _register(gymnasium: ModuleType) -> None:
    for name, (entry_point, limit) in _ENVIRONMENTS.items():
        gymnasium.register(f"qnav/{name}", entry_point=entry_point, max_episode_steps=limit)


class _GymnasiumFinder:
    """Leaves the finding to the others, and adds a last step to the import."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _GymnasiumFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_register(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name:  # a loader may serve other modules too
                    _register(module)

            spec.loader.exec_module = run_and_register  # type: ignore[method-assign]
        return spec
