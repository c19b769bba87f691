"""The named choices that commands offer. They are apart so that `qnav --help` imports nothing heavy."""

from typing import Literal

Conditions = Literal["exact", "nominal", "rough"]
Start = Literal["zone", "anywhere"]
UpdateRule = Literal["qlearning", "sarsa"]
Algorithm = Literal["qlearning", "sarsa", "dqn"]
RecipeName = Literal["best", "plain", "classic"]
BackendName = Literal["builtin", "webots"]
RangeModel = Literal["ideal", "sonar"]
RoomKind = Literal["home", "ideal"]
Paper = Literal["a4", "letter"]

ALGORITHM_NAMES = {"qlearning": "Q-learning", "sarsa": "SARSA", "dqn": "DQN"}
