"""An ATmega328P in libsimavr 1.6, through ctypes. The library is GPL, so it is not bundled."""

import ctypes as c
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qnav.common.errors import QnavError
from qnav.hardware.flashing import INSTALL_LINE, toolchain

HZ = 16_000_000
_CRASHED = 6  # states from this one up do not run
_MCUSR = 0x54

_Watcher = c.CFUNCTYPE(None, c.c_void_p, c.c_uint32, c.c_void_p)
_Timer = c.CFUNCTYPE(c.c_uint64, c.c_void_p, c.c_uint64, c.c_void_p)
_NOTHING = c.cast(
    c.CFUNCTYPE(c.c_uint64)(int), c.c_void_p
)  # a callback that ignores its arguments and gives 0


class _Avr(c.Structure):
    """The start of `avr_t`, with the fields that are not used here as padding."""

    _fields_ = (
        ("name", c.c_char_p),
        ("ends", c.c_uint16 * 2),
        ("flashend", c.c_uint32),
        ("fuses", c.c_uint32 * 11),
        ("state", c.c_int),
        ("frequency", c.c_uint32),
        ("voltages", c.c_uint32 * 3),
        ("cycle", c.c_uint64),
        ("run_cycle_count", c.c_uint64),
        ("run_cycle_limit", c.c_uint64),
        ("times", c.c_uint64 * 2),
        ("hooks", c.c_void_p * 6),
        ("sleep", c.c_void_p),
        ("irq_pool", c.c_void_p * 2),
        ("sreg", c.c_uint8 * 9),
        ("pc", c.c_uint32),
        ("reset_pc", c.c_uint32),
    )


_P = c.c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "avr_make_mcu_by_name": (_P, c.c_char_p),
    "avr_init": (c.c_int, _P),
    "avr_reset": (None, _P),
    "avr_terminate": (None, _P),
    "avr_run": (c.c_int, _P),
    "avr_loadcode": (None, _P, _P, c.c_uint32, c.c_uint32),
    "avr_ioctl": (c.c_int, _P, c.c_uint32, _P),
    "avr_io_getirq": (_P, _P, c.c_uint32, c.c_int),
    "avr_raise_irq": (None, _P, c.c_uint32),
    "avr_irq_register_notify": (None, _P, _Watcher, _P),
    "avr_cycle_timer_register": (None, _P, c.c_uint64, _P, _P),
    "avr_core_watch_read": (c.c_uint8, _P, c.c_uint16),
    "avr_core_watch_write": (None, _P, c.c_uint16, c.c_uint8),
    "avr_extint_set_strict_lvl_trig": (None, _P, c.c_uint8, c.c_uint8),
    "avr_global_logger_set": (None, _P),
    "read_ihex_file": (_P, c.c_char_p, _P, _P),
}


@functools.cache
def _library() -> c.PyDLL:
    library = c.PyDLL("libsimavr.so.2")  # PyDLL keeps the interpreter's lock, which makes each call cheaper
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def missing_for_emulator() -> str | None:
    """What to do before the emulator can run, if anything."""
    try:
        _library()
    except OSError:
        pass
    else:
        if toolchain():
            return None
    return f"The emulated robot needs Linux or WSL, and these packages: {INSTALL_LINE}"


def _code(letters: str) -> int:
    return int.from_bytes(letters.encode(), "big")


def read_hex(path: Path) -> bytes:
    """The first run of bytes in an Intel hex file."""
    size, start = c.c_uint32(), c.c_uint32()
    data = _library().read_ihex_file(os.fsencode(path), c.byref(size), c.byref(start))
    if not data:
        raise QnavError(f"{path} is missing or is not a hex file. Run: {INSTALL_LINE}")
    return c.string_at(data, size.value)


class Chip:
    """The bare chip: its clock, memory, pins and UART."""

    def __init__(self) -> None:
        self._lib = library = _library()
        self._kept: list[object] = []  # callbacks, which the library holds only by address
        self._address = library.avr_make_mcu_by_name(b"atmega328p")
        library.avr_init(self._address)
        self._avr = _Avr.from_address(self._address)
        if (self._avr.flashend, self._avr.frequency, self._avr.run_cycle_limit) != (0x7FFF, 1_000_000, 1):
            raise QnavError("This libsimavr is not laid out as version 1.6 is. Install that version.")
        self._avr.frequency = HZ
        self._avr.sleep = _NOTHING.value  # or a sleeping chip would be held to the wall's time
        library.avr_global_logger_set(_NOTHING)
        self._uart_input = self._signal("uar0", 0)
        self.read: Callable[[int], int] = functools.partial(library.avr_core_watch_read, self._address)

    @property
    def cycle(self) -> int:
        return self._avr.cycle  # type: ignore[no-any-return]

    def load(self, image: bytes, address: int) -> None:
        self._lib.avr_loadcode(self._address, image, len(image), address)

    def reset(self, start: int, cause: int) -> None:
        """`cause` is what the program finds in MCUSR."""
        self._avr.reset_pc = start
        self._lib.avr_reset(self._address)
        self._lib.avr_core_watch_write(self._address, _MCUSR, cause)

    def jump(self, address: int) -> None:
        self._avr.pc = address

    def run_until(self, cycle: int) -> None:
        avr, address, library = self._avr, self._address, self._lib
        if avr.run_cycle_limit == 1:  # as after every reset
            avr.run_cycle_limit = HZ // 1000
            library.avr_ioctl(address, _code("uas0"), c.byref(c.c_uint32(0)))  # no echo on the console
            for line in 0, 1:  # or a low D2 or D3 is polled on every cycle
                library.avr_extint_set_strict_lvl_trig(address, line, 0)
        library.avr_cycle_timer_register(address, max(cycle - avr.cycle, 1), _NOTHING, None)
        run = library.avr_run
        while avr.cycle < cycle:
            if run(address) >= _CRASHED:
                raise QnavError(f"The emulated chip crashed at address {avr.pc:#x}.")

    def receive(self, byte: int) -> None:
        self._lib.avr_raise_irq(self._uart_input, byte)

    def on_byte(self, call: Callable[[int], None]) -> None:
        self._watch(self._signal("uar0", 1), call)

    def on_pin(self, port: str, bit: int, call: Callable[[int], None]) -> None:
        self._watch(self._signal(f"iog{port}", bit), call)

    def set_pin(self, port: str, bit: int, level: int) -> None:
        """Drive an input, against its pull-up too."""
        held = c.c_ulong(ord(port) | 1 << (7 + bit) | level << (15 + bit))
        self._lib.avr_ioctl(self._address, _code(f"iop{port}"), c.byref(held))
        self._lib.avr_raise_irq(self._signal(f"iog{port}", bit), level)

    def timer(self, call: Callable[[], None]) -> Callable[[float], None]:
        """Gives a function that has `call` made so many seconds later. A reset drops what is pending."""

        def fire(*_: object) -> int:
            call()
            return 0

        self._kept.append(callback := _Timer(fire))
        register = self._lib.avr_cycle_timer_register
        return lambda seconds: register(self._address, int(seconds * HZ), callback, None)

    def close(self) -> None:
        self._lib.avr_terminate(self._address)

    def _signal(self, device: str, index: int) -> int:
        return self._lib.avr_io_getirq(self._address, _code(device), index)  # type: ignore[no-any-return]

    def _watch(self, signal: int, call: Callable[[int], None]) -> None:
        self._kept.append(callback := _Watcher(lambda _signal, value, _data: call(value)))
        self._lib.avr_irq_register_notify(signal, callback, None)
