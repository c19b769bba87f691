"""A grid and its reward table, as users write them, and the model that they make."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator, model_validator

from qnav.classics.mdp import Model, fewest_links
from qnav.classics.settings import MAX_GAMMA, MAX_REWARD
from qnav.common.schema import Name, Number, Record
from qnav.task.state import Floats, Ints

MAX_CELLS = 40_000
START, GOAL, HOLE, WALL, FLOOR = "SGH#."
ACTIONS = "UDLR"
DIRECTIONS = (-1, 0), (1, 0), (0, -1), (0, 1)  # down the map's lines, and along them
_ACTION_WORDS = {"UP": "U", "DOWN": "D", "LEFT": "L", "RIGHT": "R"}
_ENDING_REWARDS = {GOAL: 100.0, HOLE: -100.0}

Cell = tuple[int, int]  # row and column, from 1 at the bottom left
Pay = Annotated[Number, Field(ge=-MAX_REWARD, le=MAX_REWARD)]


class Grid(Record):
    """States number the cells as the map is read, from 0 at the top left."""

    name: Name
    map: tuple[str, ...]
    gamma: Annotated[Number, Field(ge=0, le=MAX_GAMMA)] = 0.99
    # What becomes of a move into a wall or off the map.
    blocked: Annotated[Literal["stay", "absent"], BeforeValidator(lambda it: str(it).lower())] = "stay"
    step: Pay = -1.0
    cells: dict[str, Pay] = Field(default_factory=dict)  # by symbol, what entering pays in place of `step`
    moves: dict[str, dict[str, Pay]] = Field(default_factory=dict)  # by cell and action, in place of both

    @field_validator("map", mode="before")
    @classmethod
    def _rectangle(cls, lines: Any) -> Any:
        lines = lines.splitlines() if isinstance(lines, str) else lines
        if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
            raise ValueError('write it as text between """ and """, with a line for each row')
        rows = ["".join(line.split()) for line in lines if line.strip()]
        if (cells := sum(map(len, rows))) > MAX_CELLS:
            raise ValueError(f"its {cells:,} cells are over the limit of {MAX_CELLS:,}. Make it smaller")
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise ValueError(
                    f"its line {number} has {len(row)} cells, and its first has {len(rows[0])}. "
                    "Make them equal, with . for an empty cell"
                )
        return rows

    @model_validator(mode="after")
    def _playable(self) -> Self:
        for table, keys in ("cells", self.cells), ("moves", self.moves):
            if misplaced := sorted(set(keys) & set(type(self).model_fields)):
                raise ValueError(f"'{misplaced[0]}' is under [{table}]. Move it above the first [section]")
        text = "".join(self.map)
        if unknown := sorted(set(text) - {START, GOAL, HOLE, WALL, FLOOR, *self.cells}):
            raise ValueError(
                f"the map has the unknown symbol {unknown[0]!r}. Use S (start), G (goal), H (hole), # (wall) "
                "or . (empty), or give it a reward under [cells]"
            )
        if unused := sorted(set(self.cells) - {*text, HOLE, WALL}):
            raise ValueError(f"{unused[0]!r:.40} under [cells] is no symbol of the map. Correct or remove it")
        if text.count(START) != 1 or GOAL not in text:
            raise ValueError(
                f"the map needs one S and at least one G, but has {text.count(START)} and {text.count(GOAL)}"
            )
        if self.blocked == "absent" and WALL in self.cells:
            raise ValueError("'#' under [cells] pays for a blocked move, but those are absent. Remove it")
        if np.isinf(self.steps_to_goal[self.start]):
            raise ValueError("walls or holes shut the goal off from the start. Open a way")
        return self

    @cached_property
    def symbols(self) -> NDArray[np.str_]:
        """By state."""
        return np.array(list("".join(self.map)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.map), len(self.map[0])

    @property
    def start(self) -> int:
        return int(np.argmax(self.symbols == START))

    def cell(self, state: int) -> Cell:
        line, column = divmod(state, self.shape[1])
        return self.shape[0] - line, column + 1

    @cached_property
    def targets(self) -> Ints:
        """By state and action, where a move leads. A blocked one leads nowhere else."""
        states = np.arange(len(self.symbols))
        open_cells = np.pad(
            np.where(self.symbols == WALL, -1, states).reshape(self.shape), 1, constant_values=-1
        )
        lines, columns = np.divmod(states, self.shape[1])
        targets = np.stack(
            [open_cells[lines + 1 + down, columns + 1 + right] for down, right in DIRECTIONS], 1
        )
        return np.where(targets < 0, states[:, None], targets)

    @cached_property
    def model(self) -> Model:
        stays = self.targets == np.arange(len(self.symbols))[:, None]
        exists = ~np.isin(self.symbols, [GOAL, HOLE, WALL])[:, None] & ~(stays & (self.blocked == "absent"))
        pay = _ENDING_REWARDS | self.cells
        entering = np.array([pay.get(symbol, self.step) for symbol in self.symbols.tolist()])
        rewards = np.where(stays, pay.get(WALL, self.step), entering[self.targets])
        given = set()
        for place, table in self.moves.items():
            for word, reward in table.items():
                move = self._state_at(place), _action(word, place)
                if not exists[move] or move in given:
                    fault = "is given twice" if move in given else "does not exist"
                    raise ValueError(
                        f"the move {word} from {place} {fault}. "
                        "Cells are row,column from 1,1 at the bottom left"
                    )
                given.add(move)
                rewards[move] = reward
        targets = self.targets[exists]
        first, terminal = np.append(0, exists.cumsum()), np.isin(self.symbols, [GOAL, HOLE])[targets]
        starts = (self.symbols == START).astype(float)
        return Model(len(ACTIONS), starts, first, np.ones(len(targets)), targets, rewards[exists], terminal)

    @cached_property
    def steps_to_goal(self) -> Floats:
        """By state, the fewest. Infinite where there is no way."""
        exists = self.model.exists
        finishing = (exists & (self.symbols[self.targets] == GOAL)).any(axis=1)
        return np.where(self.symbols == GOAL, 0, 1 + fewest_links(self.model.links(exists).T, finishing))

    def _state_at(self, place: str) -> int:
        numbers = re.fullmatch(r"\(?\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)?", place.strip())
        rows, columns = self.shape
        if not numbers or not (1 <= int(numbers[1]) <= rows and 1 <= int(numbers[2]) <= columns):
            raise ValueError(
                f'{place!r:.40} under [moves] is no cell. Write "row,column", from "1,1" at the bottom left '
                f'to "{rows},{columns}"'
            )
        return (rows - int(numbers[1])) * columns + int(numbers[2]) - 1


Potential = Callable[[Cell], float]


def _action(word: str, place: str) -> int:
    letter = _ACTION_WORDS.get(word.upper(), word.upper())
    if letter not in list(ACTIONS):
        raise ValueError(f"{word!r:.40} from {place} is no move. Use U, D, L or R")
    return ACTIONS.index(letter)
