"""The settings of each run. A field with an `Option` is also an option of the run's command.

This module imports nothing heavy, since `qnav --help` reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from qnav.common.choices import (
    Algorithm,
    BackendName,
    Conditions,
    Paper,
    RangeModel,
    RecipeName,
    RoomKind,
    Start,
    UpdateRule,
)
from qnav.common.shipped import DEFAULT_ARENA, GENERAL
from qnav.hardware.link.messages import DEFAULT_BAUD

if TYPE_CHECKING:
    from qnav.dqn.agent import DqnAgent
    from qnav.learn.agent import QLearningAgent
    from qnav.task.arena import Arena
    from qnav.task.robot import Robot

DEFAULT_LENS, DEFAULT_RIG = Path("camera.json"), Path("rig.json")


class Option(NamedTuple):
    """How a field appears on the command line. A type in quotes is given there as text."""

    help: str
    metavar: str | None = None
    positional: bool = False


_ARENA, _PROFILE = "A .toml file or a shipped name.", "A .toml profile, or kit."
_ARENAS = "A .toml file, or no_obstacle, obstacle12, obstacle_hard, kit_room or kit_small."
_PROBLEMS = "gridworld, gardenpath, lander, a grid's .toml file, or a Gymnasium id such as FrozenLake-v1."
_POLICIES = "A .npy file, a shipped table such as kit_room or kit_room_sonar, general, or follower."
_TABLE = Option(_POLICIES, "POLICY", True)
_SOURCE = Option("A camera's number, a video, a picture or a folder of pictures.", "SOURCE", True)
_FILE = Option("One that is there moves to earlier-N/.", "FILE")
_ArenaArgument = Annotated[
    "Arena | str | Path",
    Option(_ARENAS, "ARENA", True),
]
_Robot = Annotated["Robot | str | Path | None", Option(f"{_PROFILE} [default: benchmark]")]
_Effort = Annotated[float, Option("Multiplies the length of the default's refinement.")]
_Seed = Annotated[int, Option("The same seed gives the same table.")]
_Trials = Annotated[int, Option("A longer run begins with the shorter one.")]
_Conditions = Annotated[Conditions, Option("The noise.")]
_Start = Annotated[Start, Option("The start box, or all the floor.")]
_Ranges = Annotated[
    RangeModel | None, Option("On a robot, ideal ranges are cast in the map. [default: as in training]")
]
_Jobs = Annotated[int | None, Option("Cores to use; the result is the same. [default: all]")]
_Backend = Annotated[BackendName, Option("The simulator.")]
_Watch = Annotated[bool, Option("Show Webots' window, at real speed.")]
_Out = Annotated["str | Path | None", Option("Folder for the results. [default: a new one in runs/]", "DIR")]
_Virtual = Annotated[bool, Option("Rehearse with an emulated robot and camera.")]
_Room = Annotated[RoomKind, Option("If virtual: home has the errors of a set-up made by hand.")]
_VirtualSeed = Annotated[int, Option("Which virtual robot and camera.")]


@dataclass(frozen=True, kw_only=True)
class DrawSettings:
    """Draw an arena with the robot to scale, to check it before training."""

    arena: _ArenaArgument
    robot: _Robot = None
    out: Annotated["str | Path | None", Option("A .png, .svg or .pdf. [default: NAME.png]", "FILE")] = None


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """Train a table, or a DQN, for an arena. Ctrl-C keeps the best so far."""

    arena: Annotated[
        "Arena | str | Path",
        Option(f"{_ARENAS} Or general, for a guided table for every arena.", "ARENA", True),
    ]
    guided: Annotated[bool, Option("Steer for a planner's waypoints, so that any goal will do.")] = False
    ranges: Annotated[RangeModel, Option("sonar has a wide beam, and misses slanted walls.")] = "ideal"
    algo: Annotated[Algorithm, Option("A table's update rule, or a neural network.")] = "qlearning"
    recipe: Annotated[
        RecipeName | None,
        Option(
            "best refines plain's table; classic is the baseline. [default: best; if guided or in Webots, "
            "plain]"
        ),
    ] = None
    episodes: Annotated[
        int | None,
        Option("Of learning. [default: 40000; classic 1500; in Webots 200; dqn a million actions' worth]"),
    ] = None
    effort: _Effort = 1.0
    robot: _Robot = None
    seed: _Seed = 0
    jobs: _Jobs = None
    backend: _Backend = "builtin"
    from_zeros: Annotated[bool, Option("In Webots, do not start from the built-in simulator's Q-values.")] = (
        False
    )
    watch: _Watch = False
    out: _Out = None


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings:
    """Run seeded greedy trials of a table or a DQN, and write a report."""

    table: Annotated["str | Path | QLearningAgent | DqnAgent", _TABLE] = DEFAULT_ARENA
    arena: Annotated["Arena | str | Path | None", Option(f"{_ARENA} [default: the table's]")] = None
    robot: Annotated["Robot | str | Path | None", Option(f"{_PROFILE} [default: the table's]")] = None
    trials: _Trials = 30
    conditions: _Conditions = "nominal"
    start: _Start = "zone"
    goal: Annotated[
        "str | Sequence[float] | None", Option("A point, a place, or random. [default: the arena's]", "X,Y")
    ] = None
    goal_radius: Annotated[float | None, Option("[default: the arena's]", "M")] = None
    ranges: _Ranges = None
    bins: Annotated[Literal["classic"] | None, Option("For a table with no .json.")] = None
    jobs: _Jobs = None
    backend: _Backend = "builtin"
    watch: _Watch = False
    out: _Out = None
    assume_arena: bool = True  # for a table that names none; otherwise that is an error


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    """Train and test Q-learning, SARSA, DQN and the default, side by side. Finished runs are kept."""

    arenas: Annotated["Sequence[Arena | str | Path]", Option(f"Each: {_ARENA}", "ARENA...", True)]
    seeds: Annotated[int, Option("Trainings of each learner, with seeds from 0.")] = 5
    rows: Annotated[
        "Sequence[str] | str",
        Option("The learners, with commas. longer, edges, guided, general and follower can be added."),
    ] = "classic,qlearning,sarsa,dqn,default"
    trials: _Trials = 10_000
    conditions: _Conditions = "nominal"
    start: _Start = "zone"
    episodes: Annotated[int | None, Option("For every row but classic. [default: as in qnav train]")] = None
    effort: _Effort = 1.0
    robot: _Robot = None
    jobs: _Jobs = None
    cluster: Annotated[str | None, Option("A Dask scheduler to run on.", "ADDRESS")] = None
    out: _Out = None


@dataclass(frozen=True, kw_only=True)
class WorldSettings:
    """Write a Webots project for an arena and a robot."""

    arena: _ArenaArgument
    out: Annotated["str | Path", Option("Folder for the project.", "DIR")]
    robot: _Robot = None
    table: Annotated[
        str | None, Option("The table for Play to drive with. [default: a shipped one, or it trains one]")
    ] = None


@dataclass(frozen=True, kw_only=True)
class PortSettings:
    """Where the robot is connected."""

    port: Annotated[
        str | None, Option("Such as /dev/rfcomm0 or COM5. [default: the likely ports are tried]")
    ] = None
    baud: Annotated[int, Option("As in the firmware's config.h.")] = DEFAULT_BAUD


@dataclass(frozen=True, kw_only=True)
class HardwareSettings(PortSettings):
    """Which robot and which camera, real or virtual."""

    camera: Annotated[int | None, Option("The camera's number.", "N")] = None
    rig: Annotated[
        "str | Path | None",
        Option("From `qnav calibrate arena`. [default: rig.json; if virtual, made first]", "FILE"),
    ] = None
    virtual: _Virtual = False
    seed: _VirtualSeed = 0
    room: _Room = "home"
    actual: Annotated[
        "Arena | str | Path | None", Option("If virtual, the true room. [default: the arena]", "ARENA")
    ] = None
    keyboard: bool = True  # heed keys that are pressed in the terminal

    @property
    def virtual_seed(self) -> int | None:
        return self.seed if self.virtual else None


@dataclass(frozen=True, kw_only=True)
class MotorSettings(HardwareSettings):
    """Drive a short pattern under the camera, and save what it shows in the robot's profile."""

    arena: Annotated[str | None, Option(f"{_ARENA} [default: the rig's, or obstacle12]")] = None
    robot: Annotated[
        str | None, Option("The profile to start from. [default: robot.toml or kit; if virtual, the arena's]")
    ] = None
    out: Annotated[
        "str | Path | None",
        Option("[default: your profile itself, or robot.toml; if virtual, virtual-robot.toml]", "FILE"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class DeploySettings(HardwareSettings):
    """Run trials of a table on the physical robot, or rehearse them on a virtual one."""

    table: Annotated["str | Path | QLearningAgent", _TABLE]
    arena: Annotated["Arena | str | Path | None", Option(f"{_ARENA} [default: the table's]")] = None
    robot: Annotated[
        "Robot | str | Path | None",
        Option("From `qnav calibrate motors`. [default: robot.toml; if virtual, calibrated first]"),
    ] = None
    trials: _Trials = 30
    ranges: _Ranges = None
    manual: Annotated[bool, Option("You carry the robot to each start.")] = False
    uncalibrated: Annotated[bool, Option("If virtual, guess the motors and never correct them.")] = False
    view: Annotated[bool, Option("Show the camera's picture in a window.")] = True
    out: Annotated[
        "str | Path | None",
        Option("An unfinished run there goes on. [default: a new folder in runs/]", "DIR"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class GoSettings(HardwareSettings):
    """Drive to points and named places in turn: in a simulator, --virtual, or for real with --camera."""

    arena: _ArenaArgument
    to: Annotated[
        "Sequence[str | Sequence[float]] | str",
        Option("Points, or names of the arena's places.", "X,Y|PLACE..."),
    ]
    laps: Annotated[int, Option("How many times to visit them all.")] = 1
    radius: Annotated[float | None, Option("How near to each is near enough. [default: 1.3 steps]", "M")] = (
        None
    )
    policy: Annotated["str | Path | QLearningAgent", Option(_POLICIES)] = GENERAL
    robot: Annotated[
        "Robot | str | Path | None",
        Option(f"{_PROFILE} [default: the policy's or benchmark; if real, robot.toml]"),
    ] = None
    seed: Annotated[int, Option("Draws the start and the noise, or the virtual robot.")] = 0
    conditions: Annotated[Conditions, Option("The noise in a simulator.")] = "nominal"
    ranges: _Ranges = None
    backend: _Backend = "builtin"
    watch: _Watch = False
    view: Annotated[bool, Option("Show the camera's picture in a window.")] = True
    out: _Out = None


@dataclass(frozen=True, kw_only=True)
class ImportSettings:
    """Make an arena from a ROS map, a picture, a micromouse maze, a Moving AI grid or a Webots world."""

    file: Annotated[
        "str | Path", Option("A .yaml, a black-and-white picture, a text grid or a .wbt.", "FILE", True)
    ]
    out: Annotated[
        "str | Path | None", Option("One that is there moves to earlier-N/. [default: NAME.toml]", "FILE")
    ] = None
    start: Annotated["str | Sequence[float] | None", Option("In metres, in the map's own frame.", "X,Y")] = (
        None
    )
    goal: Annotated[
        "str | Sequence[float] | None", Option("Likewise. [default: as the map marks it]", "X,Y")
    ] = None
    goal_radius: Annotated[float | None, Option("[default: as marked, or to suit the robot]", "M")] = None
    cell: Annotated[float | None, Option("The side of a pixel or a cell. [default: 0.18 in a maze]", "M")] = (
        None
    )
    robot: _Robot = None


@dataclass(frozen=True, kw_only=True)
class MarkerSettings:
    """Where the markers are, in metres. None is the usual value for the arena."""

    arena: Annotated[str, Option(_ARENA)] = DEFAULT_ARENA
    floor: Annotated[
        str | None, Option("For a floor with no arena file: the metres between the markers' centres.", "WxH")
    ] = None
    marker_size: Annotated[float | None, Option("The side of the black square. [default: 0.08]", "M")] = None
    corner_offset: Annotated[
        float | None,
        Option(
            "From the rim to a corner marker's centre, in x and y. [default: 0.08, or a larger marker's "
            "size]",
            "M",
        ),
    ] = None
    corner_height: Annotated[
        float | None, Option("Of the corner markers. [default: the arena's wall_height]", "M")
    ] = None
    robot_marker_size: Annotated[float | None, Option("[default: --marker-size]", "M")] = None
    robot_marker_height: Annotated[
        float | None, Option("Above the floor. [default: 0.10, or a higher wall_height]", "M")
    ] = None

    def given_sizes(self) -> dict[str, float]:
        names = MarkerSettings.__annotations__.keys() - {"arena", "floor"}
        return {name: metres for name, metres in vars(self).items() if name in names and metres is not None}


@dataclass(frozen=True, kw_only=True)
class PrintSettings(MarkerSettings):
    """Make a true-size PDF of the markers, the chessboard and where they go."""

    paper: Annotated[Paper, Option("The size of the sheets.")] = "a4"
    out: Annotated["str | Path", _FILE] = "markers.pdf"


@dataclass(frozen=True, kw_only=True)
class LensSettings:
    """Measure the lens from views of the chessboard."""

    source: Annotated[str | None, _SOURCE] = None
    out: Annotated["str | Path | None", Option("[default: camera.json, or virtual-camera.json]", "FILE")] = (
        None
    )
    size: Annotated[
        str | None, Option("A live camera's resolution. [default: 1920x1080, or its nearest]", "WxH")
    ] = None
    view: Annotated[bool, Option("Show a live camera's picture in a window.")] = True
    virtual: _Virtual = False
    seed: _VirtualSeed = 0


@dataclass(frozen=True, kw_only=True)
class RigSettings(MarkerSettings):
    """Find where the camera hangs, from the corner markers."""

    source: Annotated[str | None, _SOURCE] = None
    camera: Annotated[
        "str | Path | None", Option("[default: camera.json, or virtual-camera.json]", "FILE")
    ] = None
    out: Annotated["str | Path | None", Option("[default: rig.json, or virtual-rig.json]", "FILE")] = None
    virtual: _Virtual = False
    room: _Room = "home"


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    """Make an arena from what the ceiling camera sees on the floor."""

    source: Annotated[str, _SOURCE]
    rig: Annotated["str | Path", Option("From `qnav calibrate arena`.", "FILE")] = "rig.json"
    empty: Annotated[
        "str | Path | None", Option("The bare floor. [default: the picture kept with the rig]", "PICTURE")
    ] = None
    out: Annotated["str | Path", _FILE] = "room.toml"
    start: Annotated[
        "str | Sequence[float] | None", Option("[default: where the robot is, or an open place]", "X,Y")
    ] = None
    goal: Annotated["str | Sequence[float] | None", Option("[default: far from the start]", "X,Y")] = None
    robot: Annotated["Robot | str | Path | None", Option(f"{_PROFILE} [default: robot.toml, or kit]")] = None


@dataclass(frozen=True, kw_only=True)
class TrackSettings:
    """Write the robot's pose in each frame to a CSV file."""

    source: Annotated[str, _SOURCE]
    rig: Annotated["str | Path", Option("From `qnav calibrate arena`.", "FILE")] = "rig.json"
    out: Annotated["str | Path", _FILE] = "poses.csv"
    seconds: Annotated[float | None, Option("How long to track a live camera. [default: until Ctrl-C]")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class ClassicRunSettings:
    """Learn a classic problem with the robot's learner. Each problem has its own default settings."""

    problem: Annotated[str, Option(_PROBLEMS, "PROBLEM", True)]
    algo: Annotated[UpdateRule | None, Option("The update rule. [default: qlearning]")] = None
    episodes: Annotated[int | None, Option("The length of the run.")] = None
    steps: Annotated[int | None, Option("The length of the run, in place of --episodes.")] = None
    max_steps: Annotated[int | None, Option("The limit of one episode.")] = None
    gamma: Annotated[float | None, Option("The discount, up to 0.9999.")] = None
    alpha: Annotated[float | None, Option("The learning rate; alone, it stays fixed.")] = None
    alpha_end: Annotated[float | None, Option("Alpha at the end of the run.")] = None
    epsilon: Annotated[float | None, Option("The chance to explore; alone, it stays fixed.")] = None
    epsilon_end: Annotated[float | None, Option("Where epsilon stops falling.")] = None
    epsilon_decay: Annotated[float | None, Option("Multiplies epsilon after each episode.")] = None
    anywhere: Annotated[float | None, Option("The share of episodes that start at random.")] = None
    initial_q: Annotated[float | None, Option("What the table starts with.")] = None
    audit: Annotated[bool, Option("Grids: audit the reward, and do not train.")] = False
    reward: Annotated[str | None, Option("gardenpath: outcome (default), feedback or shaped.")] = None
    recipe: Annotated[str | None, Option("lander: best (default) or published.")] = None
    bins: Annotated[tuple[int, int] | None, Option("lander: of y, and of the velocity.")] = None
    table: Annotated[Path | None, Option("lander: fly this saved .npy, and do not train.")] = None
    watch: Annotated[bool, Option("lander: show the table's flight in a window.")] = False
    fly: Annotated[bool, Option("lander: fly it yourself, by keyboard.")] = False
    env_arg: Annotated[list[str] | None, Option("For gymnasium.make; may be repeated.", "NAME=VALUE")] = None
    seed: _Seed = 0
    out: _Out = None
