"""The Webots controller: it serves moves, resets and readings to qnav, and decides nothing itself.

Webots may pick any Python from 3.8 up, so this folder uses only the standard library.
"""

from __future__ import annotations

import json
import os
import socket
import sys
from typing import Callable

from controller import Supervisor
from host import QnavMissingError, start_qnav
from rover import Rover, SimulationEndedError

PROTOCOL = 1


def serve(supervisor: Supervisor, rover: Rover, address: str) -> None:
    """Answer requests, a line of JSON each, until qnav hangs up."""
    port, token = address.split(":")
    commands: dict[str, Callable[..., object]] = {"reset": rover.reset, "move": rover.move, "say": rover.say}
    with socket.create_connection(("127.0.0.1", int(port))) as link, link.makefile("rb") as requests:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        hello = {
            "token": token,
            "protocol": PROTOCOL,
            "simulator": os.environ.get("QNAV_SIMULATOR", "Webots"),
            "world": supervisor.getWorldPath(),
            "task": supervisor.getCustomData(),
        }
        link.sendall(json.dumps(hello).encode() + b"\n")
        for line in requests:
            request = json.loads(line)
            reply = commands[request.pop("command")](**request)
            link.sendall(json.dumps(reply).encode() + b"\n")


def run_for_launcher(supervisor: Supervisor, rover: Rover, address: str) -> None:
    """qnav started Webots, which must not outlive it."""
    try:
        serve(supervisor, rover, address)
    except ConnectionError:
        print("The link to qnav broke.", flush=True)
    except SimulationEndedError:
        return  # a further call to Webots would end this process from C
    except Exception as error:
        print(f"The controller failed: {error!r}", file=sys.stderr, flush=True)
    supervisor.simulationQuit(0)
    rover.tick()


def run_for_user(supervisor: Supervisor, rover: Rover) -> None:
    """Someone pressed Play, so the controller starts qnav."""
    rover.say("Starting qnav. Its first run compiles, which takes a little while.")
    try:
        process, address = start_qnav(sys.argv[1:])
        try:
            serve(supervisor, rover, address)
        except ConnectionError:
            print("The link to qnav broke.", flush=True)
        if process.wait():
            rover.say("qnav stopped early: the console says why.")
    except QnavMissingError as error:
        rover.say("qnav was not found: see the console.", str(error))
    supervisor.simulationSetMode(Supervisor.SIMULATION_MODE_PAUSE)
    while True:
        rover.tick()


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    supervisor = Supervisor()
    try:
        rover = Rover(supervisor)
        if "QNAV_ADDRESS" in os.environ:
            run_for_launcher(supervisor, rover, os.environ["QNAV_ADDRESS"])
        else:
            run_for_user(supervisor, rover)
    except SimulationEndedError:
        pass  # qnav sees the link close, and saves what it has


if __name__ == "__main__":
    main()
