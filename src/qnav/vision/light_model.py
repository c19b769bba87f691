"""How the light has changed between two pictures: a smooth field, fitted robustly to their log ratio."""

import functools

import numpy as np
from numpy.polynomial.legendre import legvander

from qnav.vision.arrays import Flags, Floats, Picture

_SAMPLES = 800
_DEGREES = 1, 1, 2, 3, 4, 4  # a stiff surface comes first, so that it cannot bend to a large thing
_STIFFNESS = 0.05  # a ridge penalty, in samples, which keeps the surface calm where things hide the floor
_LEAST_SPREAD = 0.006
_OUTLIER_SPREADS = 3.0


class LightModel:
    """Fits polynomial surfaces to pictures of one shape, and of any number of channels."""

    def __init__(self, shape: tuple[int, int]) -> None:
        stride = max(1, round(np.sqrt(shape[0] * shape[1] / _SAMPLES)))
        self._samples = np.s_[stride // 2 :: stride, stride // 2 :: stride]
        down, across = (_polynomials(side)[stride // 2 :: stride] for side in shape)
        terms = np.einsum("ri,cj->rcij", down, across)
        self._terms = terms.reshape(*terms.shape[:2], -1).astype(float)
        self._degrees = np.add.outer(*[np.arange(max(_DEGREES) + 1)] * 2).ravel()

    def fit(self, ratios: list[Picture], usable: Flags) -> Floats:
        """A surface for each channel, by iteratively reweighted least squares. [:, 0, 0] are their means."""
        chosen = usable[self._samples]
        surfaces = np.zeros((len(self._degrees), len(ratios)))
        if chosen.any():
            terms = self._terms[chosen]
            values = np.column_stack([ratio[self._samples][chosen] for ratio in ratios])
            surfaces[0] = np.median(values, axis=0)
            for degree in _DEGREES:
                errors = np.linalg.norm(values - terms @ surfaces, axis=1)
                spread = max(1.5 * np.partition(errors, len(errors) // 3)[len(errors) // 3], _LEAST_SPREAD)
                weights = np.maximum(1 - (errors / (_OUTLIER_SPREADS * spread)) ** 2, 0) ** 2  # Tukey's
                used = self._degrees <= degree
                weighted = terms[:, used].T * weights
                normal = weighted @ terms[:, used] + np.diag(_STIFFNESS * self._degrees[used] ** 2)
                surfaces[used] = np.linalg.solve(normal, weighted @ values)
        return surfaces.T.reshape(len(ratios), max(_DEGREES) + 1, -1)


def light_field(surface: Floats, shape: tuple[int, ...]) -> Picture:
    """A fitted surface's values, at any resolution."""
    return np.asarray(_polynomials(shape[0]) @ surface.astype(np.float32) @ _polynomials(shape[1]).T)


@functools.lru_cache(maxsize=16)
def _polynomials(count: int) -> Picture:
    return legvander((2 * np.arange(count) + 1) / count - 1, max(_DEGREES)).astype(np.float32)
