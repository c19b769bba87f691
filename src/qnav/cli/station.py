"""Brings up the robot and its camera, real or virtual, for `qnav calibrate motors` and `qnav deploy`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qnav.cli import interrupts
from qnav.cli.keys import has_keyboard, terminal_keys
from qnav.cli.options import DEFAULT_RIG
from qnav.errors import QnavError
from qnav.link.ports import connect
from qnav.link.session import Link
from qnav.robot.attendant import KEYS_HELP, Attendant
from qnav.robot.eye import Eye
from qnav.robot.fit import check_rig
from qnav.robot.floor import Floor
from qnav.robot.pilot import Pilot
from qnav.robot.rover import Rover
from qnav.task.arena import Arena
from qnav.task.robot import Wiring
from qnav.vision.camera import Camera, LiveCamera
from qnav.vision.rig import Rig
from qnav.vision.survey import calibrate_arena

if TYPE_CHECKING:
    from qnav.virtual.world import World


class Hookup(NamedTuple):
    """The command line's choice of robot and camera."""

    port: str | None
    baud: int
    camera: int | None
    rig: Path | None
    virtual_seed: int | None

    def checked_rig(self, arena: Arena) -> Rig | None:
        """Refuses what can be refused before anything is opened. None if a virtual rig must be made."""
        if self.virtual_seed is None and self.camera is None:
            raise QnavError("Give the camera's number, as in --camera 1, or rehearse with --virtual.")
        if self.virtual_seed is not None:
            from qnav.virtual.simavr import missing_for_emulator

            if self.port or self.camera is not None:
                raise QnavError("--virtual has its own robot and camera. Leave out --port and --camera.")
            if missing := missing_for_emulator():
                raise QnavError(missing)
            if not self.rig:
                return None
        rig = Rig.load(self.rig or DEFAULT_RIG)
        check_rig(rig, arena, self.virtual_seed)
        return rig


class Station(NamedTuple):
    pilot: Pilot
    world: "World | None"


def open_station(
    stack: ExitStack, hookup: Hookup, rig: Rig | None, floor: Floor, attendant: Attendant, outing: str
) -> Station:
    camera: Camera
    world, robot = None, floor.robot
    if hookup.virtual_seed is None:
        assert rig and hookup.camera is not None
        camera = stack.enter_context(LiveCamera(hookup.camera, rig.lens.image_size))
        link = connect(stack, hookup.port, hookup.baud, attendant.tell)
    else:
        from qnav.virtual.world import World

        camera = world = stack.enter_context(
            World(floor.arena, robot, hookup.virtual_seed, outing, rig.layout if rig else None)
        )
        if not rig:
            attendant.tell("Calibrating the virtual camera.")
            pictures, lens = world.scene.pictures(world.chassis.pose), world.scene.calibrated_lens().lens
            rig = calibrate_arena(pictures, lens, world.scene.layout).rig
        link = stack.enter_context(Link(world.port, clock=world))
        robot = robot.model_copy(update={"wiring": Wiring()})  # it is wired as in the diagram
    interrupts.finish_on_ctrl_c(attendant.stop)
    if has_keyboard():
        attendant.keyboards.append(stack.enter_context(terminal_keys()))
    return Station(Pilot(Rover(link, robot), Eye(camera, rig, link.clock), floor, attendant), world)


def ask_to_begin(station: Station) -> None:
    """A real robot waits for a key, where there is a keyboard."""
    attendant = station.pilot.attendant
    if attendant.keyboards:
        attendant.tell(KEYS_HELP)
        if not station.world:
            station.pilot.wait_for_person("Stand clear of the arena.")
    elif not station.world:
        attendant.tell("There is no keyboard to wait for or to halt the robot. It starts in a few seconds.")
