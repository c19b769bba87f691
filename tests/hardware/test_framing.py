"""The two parsers, and the firmware's rules for taking a move, fuzzed on this machine under sanitizers."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wire import MODEM_TEXT

from qnav.hardware.flashing import SKETCH
from qnav.hardware.link.firmware_header import header_text
from qnav.hardware.link.framing import Parser, encode, framed
from qnav.hardware.link.messages import (
    FRAME_END,
    KINDS,
    MAX_BODY,
    NO_SCAN,
    Hello,
    Move,
    Report,
    Started,
    Stop,
)

TOKEN = 7  # the one that fuzz_firmware.cpp hands out


def test_a_frame_byte_for_byte():
    assert framed(b"123456789")[9:] == bytes.fromhex("2639f4cb 09 c5")  # CRC-32's published check value
    body = bytes.fromhex("02 05 3412 e8030000 c800 38ff 9600 c1")
    assert encode(5, Move(0x1234, 1000, 200, -200, 150, -63)) == framed(body)


def test_the_firmware_has_the_same_constants():
    assert (SKETCH / "protocol.h").read_text() == header_text(), "Run `make firmware`."


@given(st.binary(max_size=80), st.integers(0, 30), st.integers(1, 40))
def test_a_frame_is_found_at_its_last_byte_after_any_junk(junk, cut, chunk):
    report = Report(0, 2**32 - 1, 197, FRAME_END, 0xC5C5, 0)
    stream, parser = junk + encode(1, Started())[:-1][:cut] + encode(9, report), Parser()
    found = [it for at in range(0, len(stream), chunk) for it in parser.messages(stream[at : at + chunk])]
    assert found == [(9, report)]


def test_no_flipped_bit_passes():
    frame = int.from_bytes(encode(3, Move(1, 2, 3, 4, 5, 6)))
    assert not any(Parser().bodies((frame ^ 1 << bit).to_bytes(21)) for bit in range(8 * 21))


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("Fuzzing the firmware needs a C++ compiler: sudo apt install g++")
    program = tmp_path_factory.mktemp("native") / "fuzz"
    sources = (
        Path(__file__).parent.with_name("fuzz_firmware.cpp"),
        SKETCH / "frames.cpp",
        SKETCH / "commands.cpp",
    )
    checks = "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    subprocess.run(["g++", "-std=c++11", "-O1", *checks, "-I", SKETCH, *sources, "-o", program], check=True)

    def run(stream, start=0):
        done = subprocess.run([program, str(start)], input=stream, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        lines = [line.split(" ", 1) for line in done.stdout.decode().splitlines()]
        return {word: [rest for it, rest in lines if it == word] for word in ("body", "drive", "scan")}

    return run


def test_both_parsers_find_the_same_frames_in_a_damaged_stream(native):
    chance, stream = random.Random(0), bytearray()
    while len(stream) < 3_000_000:
        body = bytes([chance.choice([*KINDS.values(), FRAME_END])]) + chance.randbytes(MAX_BODY + 3)
        piece = bytearray(framed(body[: chance.randrange(len(body))]))
        for _ in range(chance.choice((0, 0, 1, 3))):
            at = chance.randrange(len(piece) + 1)
            junk = (
                b"",
                chance.randbytes(1),
                bytes([chance.randrange(40), FRAME_END]),
                chance.choice(MODEM_TEXT),
            )
            piece[at : at + chance.randrange(3)] = chance.choice(junk)
        stream += piece
    parser = Parser()
    bodies = [body.hex() for at in range(0, len(stream), 17) for body in parser.bodies(stream[at : at + 17])]
    assert len(bodies) > 50_000 and native(stream)["body"] == bodies
    assert len(Parser().messages(stream)) > 1_000


@pytest.mark.parametrize("start", [0, 2**31 - 100_000, 2**32 - 100_000])
def test_only_valid_moves_are_driven_and_each_once_even_as_the_clock_wraps(native, start):
    chance, stream, frames, valid = random.Random(start), bytearray(encode(0, Hello())), [], set()
    for number in range(10_000):
        left, right = number % 500 - 250, number // 500 + chance.choice((0, 0, 0, 256, -32_768))
        lead, duration = (
            chance.choice((-1, 0, 300, 300, 2_001, 2**31)),
            chance.choice((1, 1_000, 1_001, 65_535)),
        )
        token, look = chance.choice((TOKEN, TOKEN, 0, 8)), chance.choice((NO_SCAN, 85, -85, 86, -127))
        deadline = (start + len(stream) + 20 + lead) % 2**32  # the frame's last byte comes 20 ms on
        frames.append(encode(number % 256, Move(token, deadline, left, right, duration, look)))
        if (
            token == TOKEN
            and lead == 300
            and abs(right) <= 255
            and duration <= 1_000
            and look not in (86, -127)
        ):
            valid.add(f"{left} {right} {duration}")
        stream += frames[-1]
        if lead != 2_001 and chance.random() < 0.5:
            stream += frames[-1] * 2
        if chance.random() < 0.1:
            stream += encode(0, Stop(TOKEN, chance.getrandbits(32)))
    seen = native(stream, start)
    assert len(seen["drive"]) == len(set(seen["drive"])) > 0.8 * len(valid)
    assert set(seen["drive"]) <= valid and set(seen["scan"]) == {"85", "-85"}
