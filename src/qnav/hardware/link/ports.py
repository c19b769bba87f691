"""Finds the robot's port. Opening a port can restart a printer or someone's other board, so few are tried."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal, NamedTuple

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from qnav.common.errors import QnavError
from qnav.hardware.link.messages import DEFAULT_BAUD
from qnav.hardware.link.requests import GREETING_S, Link
from qnav.hardware.link.transport import Clock, LinkError, SerialTransport, WallClock

# From the Uno's entry in boards.txt. Clones with a CH340 look the same as many 3D printers, so are not here.
_UNO_IDS = {(0x2341, 0x0043), (0x2341, 0x0001), (0x2A03, 0x0043), (0x2341, 0x0243), (0x2341, 0x006A)}
_BLUETOOTH = re.compile(r"/rfcomm\d|HC-?0[56]|linvor|BTHENUM", re.IGNORECASE)
_PAGING_S = 12.0  # a Bluetooth port may open at once, and only then call the module
_INCOMING = "&000000000000_"  # Windows makes two ports for a pairing, and this one has no address


class Port(NamedTuple):
    """A serial port, and what is likely to be on it."""

    device: str
    description: str
    kind: Literal["bluetooth", "uno", "other"]

    def __str__(self) -> str:
        return self.device if self.description == "n/a" else f"{self.device} ({self.description})"


def _port(found: ListPortInfo) -> Port:
    if _BLUETOOTH.search(f"{found.device} {found.hwid}") and _INCOMING not in found.hwid:
        return Port(found.device, found.description, "bluetooth")
    return Port(found.device, found.description, "uno" if (found.vid, found.pid) in _UNO_IDS else "other")


def all_ports() -> list[Port]:
    """The computer's serial ports. None is opened."""
    return [_port(found) for found in sorted(list_ports.comports())]


def _is_bluetooth(device: str, ports: list[Port]) -> bool:
    return bool(_BLUETOOTH.search(device)) or any(
        it.device == device and it.kind == "bluetooth" for it in ports
    )


def untried(ports: list[Port]) -> str:
    """A sentence that lists these ports, or nothing."""
    if not ports:
        return ""
    return f" If it is one of these, name it with --port: {', '.join(map(str, ports))}."


def serial_link(
    port: str, baud: int = DEFAULT_BAUD, clock: Clock | None = None, greeting_s: float = GREETING_S
) -> Link:
    """A link over this port. Entering it greets the robot."""
    clock = clock or WallClock()
    return Link(SerialTransport(port, baud, clock), clock, greeting_s)


def connect(stack: ExitStack, port: str | None, baud: int, say: Callable[[str], None]) -> Link:
    """Greet the robot on `port`, or on the first likely port where one answers. `stack` closes the link."""
    ports = all_ports()

    def greeted(device: str) -> Link:
        patience_s = _PAGING_S if _is_bluetooth(device, ports) else GREETING_S
        return stack.enter_context(serial_link(device, baud, greeting_s=patience_s))

    if port:
        return greeted(port)
    for likely in sorted((port for port in ports if port.kind != "other"), key=lambda port: port.kind):
        say(f"Trying {likely}")
        try:
            return greeted(likely.device)
        except LinkError as error:
            say(f"  {error}")
    others = [port for port in ports if port.kind == "other"]
    raise LinkError(f"No robot was found. Switch it on and pair it, or plug in its cable.{untried(others)}")


def port_to_flash(port: str | None) -> str:
    """An upload wipes a board, so it goes only to a port that was named or to the one Uno there is."""
    ports = all_ports()
    if port:
        if _is_bluetooth(port, ports):
            raise QnavError(f"{port} is a Bluetooth port, which cannot upload. Use the Uno's USB cable.")
        return port
    unos = [port for port in ports if port.kind == "uno"]
    if len(unos) > 1:
        raise QnavError(f"Several Unos are plugged in: {', '.join(map(str, unos))}. Name one with --port.")
    if not unos:
        others = [port for port in ports if port.kind == "other"]
        raise QnavError(f"No Arduino Uno was found. Plug in its USB cable.{untried(others)}")
    return unos[0].device
