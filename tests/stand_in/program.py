"""Acts as the simulator's program: it takes the same command line, and runs the controller as a child.

The physics runs inside that child. Like the real program, this one outlives a controller that ends, unless
the controller asked it to quit.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from stand_in import NAME  # noqa: E402
from stand_in.wbt import read_world  # noqa: E402


def main():
    parser = argparse.ArgumentParser(NAME, allow_abbrev=False)
    for flag in "batch", "no-rendering", "minimize", "stdout", "stderr":
        parser.add_argument(f"--{flag}", action="store_true")
    parser.add_argument("--mode", choices=["pause", "realtime", "fast"], default="pause")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("world", type=Path)
    options = parser.parse_args()
    try:
        server = socket.create_server(("127.0.0.1", options.port))
    except OSError:
        sys.exit(f"ERROR: port {options.port} is in use.")

    quitting = []
    signal.signal(signal.SIGTERM, lambda *_: quitting.append(True))
    robot = next(node for node in read_world(options.world) if node.kind == "Robot")
    folder = options.world.resolve().parents[1] / "controllers" / robot["controller"]
    script, controller = folder / f"{robot['controller']}.py", None
    if options.mode != "pause" and script.is_file():
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(TESTS / "stand_in"), str(TESTS)]),
            "QNAV_SIMULATOR": NAME,
            "STAND_IN_WORLD": str(options.world.resolve()),
        }
        command = [sys.executable, script, *robot.get("controllerArgs", [])]
        controller = subprocess.Popen(command, cwd=folder, env=environment)
    while not quitting:
        time.sleep(0.02)
        if controller and controller.poll() is not None:
            print(
                f"INFO: '{robot['controller']}' controller exited with status: {controller.returncode}.",
                flush=True,
            )
            controller = None
    if controller:
        controller.send_signal(signal.SIGUSR1)  # its next step returns -1
        try:
            controller.wait(1)
        except subprocess.TimeoutExpired:
            controller.kill()
    server.close()


if __name__ == "__main__":
    main()
