"""Messages as bytes: kind, sequence number, fields, CRC-32, length, end byte.

The length comes last, so a frame is found by looking back from its end, and no junk before it can delay it.
"""

import struct
import zlib

from qnav.hardware.link.messages import FRAME_END, FRAME_TAIL, KINDS, MAX_BODY, MIN_BODY, Message

_TAIL = struct.Struct("<IBB")
_BODIES = {
    form: struct.Struct("<BB" + "".join(field.__metadata__[0] for field in form.__annotations__.values()))
    for form in KINDS
}
_FORMS = {(kind, _BODIES[form].size): form for form, kind in KINDS.items()}


def framed(body: bytes) -> bytes:
    """A body with its CRC, its length and the end byte."""
    return body + _TAIL.pack(zlib.crc32(body), len(body), FRAME_END)


def encode(sequence: int, message: Message) -> bytes:
    """One whole frame."""
    form = type(message)
    return framed(_BODIES[form].pack(KINDS[form], sequence, *vars(message).values()))


class Parser:
    """Finds the frames in a stream of bytes, however it is split or damaged."""

    def __init__(self) -> None:
        self._recent = b""

    def bodies(self, data: bytes) -> list[bytes]:
        """The bodies of the whole frames that end in `data`."""
        stream, found = self._recent + data, []
        end = len(self._recent)
        while end := stream.find(FRAME_END, end) + 1:
            length = stream[end - 2]
            start = end - FRAME_TAIL - length
            if MIN_BODY <= length <= MAX_BODY and start >= 0:
                body = stream[start : start + length]
                if framed(body) == stream[start:end]:
                    found.append(body)
        self._recent = stream[-(MAX_BODY + FRAME_TAIL) :]
        return found

    def messages(self, data: bytes) -> list[tuple[int, Message]]:
        """Each with its sequence number. Frames of an unknown kind or size are dropped."""
        return [
            (body[1], form(*_BODIES[form].unpack(body)[2:]))
            for body in self.bodies(data)
            if (form := _FORMS.get((body[0], len(body))))
        ]
