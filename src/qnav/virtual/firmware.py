"""The shipped firmware as the emulated chip takes it, built once for each version of the sketch."""

import hashlib
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from qnav.errors import QnavError
from qnav.files import Results
from qnav.link.toolchain import SKETCH, build
from qnav.virtual.simavr import missing_for_emulator, read_hex


def firmware_image(sketch: Path = SKETCH) -> bytes:
    if missing := missing_for_emulator():
        raise QnavError(missing)
    sources = b"".join(path.read_bytes() for path in sorted(sketch.iterdir()) if path.is_file())
    kept = platformdirs.user_cache_path("qnav") / f"firmware-{hashlib.sha256(sources).hexdigest()[:16]}.bin"
    with suppress(OSError):
        return kept.read_bytes()
    with tempfile.TemporaryDirectory(prefix="qnav-") as folder:
        image = read_hex(build(sketch, Path(folder)).hex)
    with suppress(QnavError, OSError), Results(kept.parent, overwrite=True) as results:  # it can do without
        results.path(kept.name).write_bytes(image)
    return image
