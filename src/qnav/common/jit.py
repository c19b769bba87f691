"""Decorators for compiled code, and a cache that cannot go stale."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.types import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# Compiled code never sees a NaN, which lets minima and maxima compile to single instructions.
_FAST_MATH = {"contract", "nnan", "nsz"}


def _cache_folder() -> Path:
    """Name the cache after every source that holds compiled code.

    numba checks only a function's own file, so a cached loop would outlive a change to a rule it inlines.
    """
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    digest = hashlib.sha256(
        b"".join(source for source in sources if b"qnav.common.jit" in source)
    ).hexdigest()
    name = f"qnav-{digest[:16]}"
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, name)
    if not os.access(_PACKAGE, os.W_OK):
        return platformdirs.user_cache_path("qnav") / name
    for folder in (_PACKAGE / "__pycache__").glob("qnav-*"):
        if folder.name != name:
            shutil.rmtree(folder, ignore_errors=True)
    return _PACKAGE / "__pycache__" / name


_CACHE = str(_cache_folder())


def _compile(function: Function, **options: bool) -> Function:
    others_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        # Without numba's runtime (`_nrt`) nothing can allocate, and threads share no reference counts.
        decorate = numba.njit(
            cache=True, _nrt=False, no_cfunc_wrapper=True, error_model="numpy", fastmath=_FAST_MATH, **options
        )
        return cast(Function, decorate(function))
    finally:
        numba.config.CACHE_DIR = others_cache


def jit_inline(function: Function) -> Function:
    """Compile a small function that loops inline and Python calls too."""
    compiled: Any = _compile(function, forceinline=True)
    # numba would compile it again for each constant that it is called with: 30% more compiling.
    template = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return cast(Function, compiled)


def jit_loop(function: Function) -> Function:
    """Compile a long-running function, which leaves Python's other threads free."""
    return _compile(function, nogil=True)


def direct(function: Function, *example: object) -> Function:
    """Compile for arguments like these, and skip the look-up of types that takes most of a short call.

    Numbers are converted as usual. Arrays are not checked, so each must be of its example's type and layout.
    """
    return cast(Function, function.compile(tuple(map(numba.typeof, example))))  # type: ignore[attr-defined]
