"""camera.json: how the lens maps rays to pixels, in OpenCV's conventions."""

from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from qnav.task.schema import NonNegative, Number
from qnav.vision.arrays import Floats, Picture, same_size, size_of
from qnav.vision.stored import Stored

MAX_SIDE_PX = 16_384

Vector = tuple[Number, Number, Number]
Matrix = tuple[Vector, Vector, Vector]
_Side = Annotated[int, Field(ge=64, le=MAX_SIDE_PX)]

# The default of five iterations is pixels short on a wide lens. OpenCV 5 merged the two functions.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-4)


class Lens(Stored):
    model_config = ConfigDict(extra="ignore")  # other programs' files carry more
    made_by = "qnav calibrate camera"

    image_size: tuple[_Side, _Side]
    camera_matrix: Matrix
    dist_coeffs: tuple[Number, ...]
    rms_px: NonNegative | None = None
    virtual_seed: int | None = None  # of the virtual camera that was measured, if it was one

    @field_validator("dist_coeffs", mode="before")
    @classmethod
    def _one_row(cls, numbers: Any) -> Any:
        """OpenCV gives them as a matrix of one row."""
        nested = isinstance(numbers, list) and len(numbers) == 1 and isinstance(numbers[0], list)
        return numbers[0] if nested else numbers

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        (fx, skew, cx), (zero, fy, cy), last = self.camera_matrix
        width, height = self.image_size
        if skew or zero or last != (0, 0, 1) or min(fx, fy) < width / 20 or not 0.5 < fx / fy < 2:
            raise ValueError("'camera_matrix' must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels")
        if not (0.25 < cx / width < 0.75 and 0.25 < cy / height < 0.75):
            raise ValueError(
                f"the lens's centre ({cx:.0f}, {cy:.0f}) is far from the middle of {width} x {height}"
            )
        if len(self.dist_coeffs) not in (4, 5, 8, 12, 14):
            raise ValueError(f"'dist_coeffs' takes 4, 5, 8, 12 or 14 numbers, not {len(self.dist_coeffs)}")
        return self

    def pixels(self, rays: Floats) -> Floats:
        """Where points (n, 3) in the camera's own frame appear."""
        still = np.zeros(3)
        pixels, _ = cv2.projectPoints(rays, still, still, *self._arrays())
        return np.asarray(pixels, float).reshape(-1, 2)

    def rays(self, pixels: Floats) -> Floats:
        """The points (n, 3) at depth 1 that appear at these pixels."""
        flat = _undistort(pixels.reshape(-1, 1, 2), *self._arrays(), R=None, P=None, criteria=_CONVERGED)
        rays = np.ones((len(flat), 3))
        rays[:, :2] = flat.reshape(-1, 2)
        return rays

    def size_problem(self, picture: Picture) -> str | None:
        if same_size(size_of(picture), self.image_size):
            return None
        return (
            "The picture is {} x {}, but the camera was calibrated at {} x {}. Another resolution may crop "
            "as well as scale, so use the calibrated one, or run `qnav calibrate camera` at this one."
        ).format(*size_of(picture), *self.image_size)

    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.camera_matrix), np.array(self.dist_coeffs)
