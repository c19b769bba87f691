"""Trigonometry as short series, good to 1e-10. The C library's would take a third of a simulated step."""

import math

from qnav.common.jit import jit_inline

# Taylor coefficients in x squared, the highest power first.
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(7, -1, -1))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(7, -1, -1))
_ATAN = tuple((-1) ** n / (2 * n + 1) for n in range(11, -1, -1))
_TAN_EIGHTH = math.tan(math.pi / 8)


@jit_inline
def wrap(angle: float) -> float:
    """The same direction in [-pi, pi), for an angle less than a full turn outside that range."""
    angle = angle + math.tau if angle < -math.pi else angle
    return angle - math.tau if angle >= math.pi else angle


@jit_inline
def _series(coefficients: tuple[float, ...], square: float) -> float:
    # Two terms a pass halve the chain of operations that wait on each other.
    total = coefficients[0] * square + coefficients[1]
    for pair in range(1, len(coefficients) // 2):
        total = total * (square * square) + (coefficients[2 * pair] * square + coefficients[2 * pair + 1])
    return total


@jit_inline
def direction(angle: float) -> tuple[float, float]:
    """Cosine and sine of an angle in [-pi, pi]."""
    half = 0.5 * angle
    sin, cos = half * _series(_SIN, half * half), _series(_COS, half * half)
    return 1.0 - 2.0 * sin * sin, 2.0 * sin * cos


@jit_inline
def bearing(x: float, y: float) -> float:
    """The angle of the vector (x, y), as `math.atan2(y, x)`."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-300)
    diagonal = small > _TAN_EIGHTH * large
    ratio = (small - large if diagonal else small) / (small + large if diagonal else large)
    angle = ratio * _series(_ATAN, ratio * ratio) + (math.pi / 4 if diagonal else 0.0)
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = math.pi - angle if x < 0.0 else angle
    return math.copysign(angle, y)
