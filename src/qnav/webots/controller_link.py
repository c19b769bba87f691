"""The loopback link to the controller: a line of JSON for each request and each reply."""

import json
import secrets
import select
import socket
import threading
import time
from typing import Any

from qnav.common.errors import BackendError

PROTOCOL = 1
_HELLO_SECONDS = 5.0
_LONGEST_LINE = 2**22  # bytes; a hello carries the whole arena


class ControllerLink:
    """A connection to the controller. A lost or silent one raises `BackendError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(_HELLO_SECONDS)
        self._socket, self._lines = connection, connection.makefile("rb")
        self.hello: dict[str, Any] = {}
        self.stop: threading.Event | None = None  # ends a wait for a simulation that is paused

    @property
    def simulator(self) -> str:
        return str(self.hello["simulator"])

    def greet(self, token: str, patience: float | None) -> bool:
        """Whether this is our controller. It then has `patience` seconds for each reply, or for ever."""
        try:
            self.hello = dict(json.loads(self._lines.readline(_LONGEST_LINE)))
        except (OSError, ValueError, TypeError):
            return False
        self._socket.settimeout(patience)
        return self.hello.get("token") == token

    def request(self, command: str, **arguments: object) -> Any:
        try:
            self._socket.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
            self._await_reply()
            line = self._lines.readline(_LONGEST_LINE)
        except TimeoutError:
            raise BackendError(
                f"{self.simulator} hung: no answer in {self._socket.gettimeout():g} s."
            ) from None
        except OSError:
            line = b""
        if not line.endswith(b"\n"):
            raise BackendError(f"{self.simulator} quit, or its world was reloaded.")
        return json.loads(line)

    def _await_reply(self) -> None:
        asked, patience = time.monotonic(), self._socket.gettimeout()
        while not select.select([self._socket], [], [], 1.0)[0]:
            if self.stop and self.stop.is_set():
                self._socket.shutdown(socket.SHUT_RDWR)  # a late reply must not pass for the next one
                raise BackendError(f"Stopped while {self.simulator} was not running.")
            if patience and time.monotonic() - asked > patience:
                raise TimeoutError

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


class ControllerListener:
    """The system picks its port, so that is never in use, and a token keeps other programs out."""

    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self._token = secrets.token_hex(16)
        self.address = f"{self._server.getsockname()[1]}:{self._token}"

    def accept(self, seconds: float, patience: float | None) -> ControllerLink | None:
        """The link, or None if no controller came in that time."""
        self._server.settimeout(seconds)
        try:
            link = ControllerLink(self._server.accept()[0])
        except TimeoutError:
            return None
        if not link.greet(self._token, patience):
            link.close()
            return None
        if link.hello.get("protocol") != PROTOCOL:
            link.close()
            raise BackendError(
                "The controller is from another qnav. Make the project again with `qnav world`."
            )
        return link

    def close(self) -> None:
        self._server.close()
