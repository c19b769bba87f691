"""Connects to the robot and its camera, real or virtual, and assembles the stack that drives it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from qnav.common.choices import RoomKind
from qnav.common.errors import QnavError, check_choice, checked_seed, whole_number
from qnav.common.events import Event, Listener, Notice
from qnav.common.keyboard import has_keyboard, terminal_keys
from qnav.common.signals import stoppable
from qnav.hardware.compatibility import check_rig
from qnav.hardware.link.ports import connect, serial_link
from qnav.hardware.live_map import LiveMap
from qnav.hardware.localizer import Localizer
from qnav.hardware.motion_executor import MotionExecutor
from qnav.hardware.operator_console import KEYS_HELP, OperatorConsole
from qnav.hardware.robot_driver import RobotDriver
from qnav.planning.obstacle_map import ObstacleMap
from qnav.runs.settings import DEFAULT_RIG, HardwareSettings
from qnav.task.arena import Arena, load_arena
from qnav.task.robot import Wiring
from qnav.vision.arrays import Picture
from qnav.vision.camera import Camera, LiveCamera
from qnav.vision.floor_picture import load_floor_picture
from qnav.vision.rig import Layout, Rig
from qnav.vision.survey import calibrate_arena

if TYPE_CHECKING:
    from qnav.virtual.virtual_rig import VirtualRig

_MOST_CAMERAS = 99  # OpenCV takes the hundreds for a choice of driver


@dataclass(frozen=True)
class VirtualRoomOpened(Event):
    """A listener may keep `world`, to put things in the room during the run. qnav itself never looks."""

    world: "VirtualRig"


class HardwareSession(NamedTuple):
    """An open robot. The executor holds its driver, localizer, obstacle map and operator's console."""

    executor: MotionExecutor
    world: "VirtualRig | None"
    rig: Rig
    floor: Picture | None  # the bare floor, as the rig's camera saw it


def checked_rig(settings: HardwareSettings, arena: Arena) -> Rig | None:
    """Refuses what can be refused before anything is opened. None if a virtual rig must be made."""
    if settings.virtual:
        from qnav.virtual.simavr import missing_for_emulator

        checked_seed(settings.seed)
        if settings.port or settings.camera is not None:
            raise QnavError("--virtual has its own robot and camera. Leave out --port and --camera.")
        if missing := missing_for_emulator():
            raise QnavError(missing)
        check_choice("room", settings.room, get_args(RoomKind))
        if settings.actual and math.dist((actual := load_arena(settings.actual)).size, arena.size) > 0.001:
            raise QnavError(
                "The true room is {:g} x {:g} m, and its map {:g} x {:g} m. Give an --actual of the same "
                "size.".format(*actual.size, *arena.size)
            )
        if not settings.rig:
            return None
    elif settings.actual:
        raise QnavError("--actual is only for a rehearsal. Leave it out, or add --virtual.")
    elif settings.camera is None:
        raise QnavError("Give the camera's number, as in --camera 1, or rehearse with --virtual.")
    else:
        whole_number("The camera's number", settings.camera, 0, _MOST_CAMERAS)
    rig = Rig.load(settings.rig or DEFAULT_RIG)
    check_rig(rig, arena, settings.virtual_seed, bool(settings.actual))
    return rig


@contextmanager
def open_session(
    settings: HardwareSettings, rig: Rig | None, obstacles: ObstacleMap, purpose: str, emit: Listener
) -> Iterator[HardwareSession]:
    """`rig` is from `checked_rig`. A virtual robot has another charge and other luck for each `purpose`."""

    def tell(words: str) -> None:
        emit(Notice(words))

    camera: Camera
    world, robot = None, obstacles.robot
    with ExitStack() as stack:
        if settings.virtual:
            camera = world = stack.enter_context(_virtual_rig(settings, rig, obstacles, purpose))
            emit(VirtualRoomOpened(world))
            if not rig:
                tell("Calibrating the virtual camera.")
                pictures, lens = world.scene.pictures(world.chassis.pose), world.scene.calibrated_lens().lens
                rig = calibrate_arena(pictures, lens, world.scene.layout).rig
            floor: Picture | None = world.scene.floor_picture()
            link = stack.enter_context(serial_link(world.port, clock=world))
            robot = robot.model_copy(update={"wiring": Wiring()})  # it is wired as in the diagram
        else:
            assert rig and settings.camera is not None
            floor = load_floor_picture(Path(settings.rig or DEFAULT_RIG))
            camera = stack.enter_context(LiveCamera(settings.camera, rig.lens.image_size))
            link = connect(stack, settings.port, settings.baud, tell)
        console = OperatorConsole(tell, stack.enter_context(stoppable(emit)))
        if settings.keyboard and has_keyboard():
            console.keyboards.append(stack.enter_context(terminal_keys()))
        localizer = Localizer(camera, rig, link.clock)
        if robot.marker:
            localizer.use(robot.marker)
        executor = MotionExecutor(RobotDriver(link, robot), localizer, LiveMap(obstacles, tell), console)
        yield HardwareSession(executor, world, rig, floor)


def _virtual_rig(
    settings: HardwareSettings, rig: Rig | None, obstacles: ObstacleMap, purpose: str
) -> "VirtualRig":
    from qnav.virtual.home import built_by_hand
    from qnav.virtual.virtual_rig import VirtualRig

    arena, home = obstacles.arena, settings.room == "home"
    layout = rig.layout if rig else Layout.for_arena(arena)
    if settings.actual:
        arena = load_arena(settings.actual)
    elif home:
        arena = built_by_hand(arena, settings.seed)
    return VirtualRig(arena, obstacles.robot, settings.seed, purpose, layout, home)


def ask_to_begin(session: HardwareSession) -> None:
    """A real robot waits for a key, where there is a keyboard."""
    console = session.executor.console
    if console.keyboards:
        console.tell(KEYS_HELP)
        if not session.world:
            session.executor.wait_for_person("Stand clear of the arena.")
    elif not session.world:
        console.tell("There is no keyboard to wait for or to halt the robot. It starts in a few seconds.")
