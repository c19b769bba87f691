"""The gridworld and GardenPath, with their published settings."""

from qnav.classics.grid import Cell, Grid
from qnav.classics.settings import ClassicSettings
from qnav.common.errors import check_choice

GRIDWORLD = Grid(name="gridworld", map=("S....", ".....", ".....", ".....", "....G"), gamma=0.9)
GRIDWORLD_SETTINGS = ClassicSettings(
    episodes=500, max_steps=100, gamma=GRIDWORLD.gamma, alpha=0.1, epsilon=0.1
)

GARDEN_SETTINGS = ClassicSettings(steps=4_000, max_steps=30, gamma=0.95, alpha=0.9, epsilon=0.1)
GARDEN_REWARDS = ("outcome", "feedback", "shaped")
_GARDEN_GOAL = 3, 3
_OUTCOME: dict[str, dict[str, float]] = {
    "1,1": {"U": 0, "R": -10},
    "2,1": {"U": 0, "D": 0, "R": -10},
    "3,1": {"D": 0, "R": 0},
    "1,2": {"U": -10, "L": 0, "R": -10},
    "2,2": {"U": 0, "D": -10, "L": 0, "R": -10},
    "3,2": {"D": -10, "L": 0, "R": 20},
    "1,3": {"U": -10, "L": -10},
    "2,3": {"U": 20, "D": -10, "L": -10},
}
_FEEDBACK: dict[str, dict[str, float]] = {
    "1,1": {"U": 10, "R": -10},
    "2,1": {"U": 10, "D": 4, "R": -10},
    "3,1": {"D": 4, "R": 10},
    "1,2": {"U": -10, "L": 10, "R": -10},
    "2,2": {"U": 10, "D": -10, "L": -10, "R": -10},
    "3,2": {"D": -10, "L": 4, "R": 20},
    "1,3": {"U": 10, "L": -10},
    "2,3": {"U": 10, "D": -10, "L": -10},
}


def garden(reward: str) -> Grid:
    """`shaped` has the table of `outcome`, to which `garden_potential` is then applied."""
    check_choice("reward", reward, GARDEN_REWARDS)
    return Grid(
        name="gardenpath",
        map=("..G", ".**", "S**"),
        gamma=GARDEN_SETTINGS.gamma,
        blocked="absent",
        cells={"*": -10},
        moves=_FEEDBACK if reward == "feedback" else _OUTCOME,
    )


def garden_potential(cell: Cell) -> float:
    """Minus the Manhattan distance to the goal."""
    return -abs(cell[0] - _GARDEN_GOAL[0]) - abs(cell[1] - _GARDEN_GOAL[1])
