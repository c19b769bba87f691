"""camera.json: how the lens maps rays to pixels, in OpenCV's conventions."""

import re
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from qnav.common.schema import JsonRecord, NonNegative, Number
from qnav.vision.arrays import Floats, Picture, same_size, size_of

MAX_SIDE_PX = 16_384

Vector = tuple[Number, Number, Number]
Matrix = tuple[Vector, Vector, Vector]
_Side = Annotated[int, Field(ge=64, le=MAX_SIDE_PX)]

# The default of five iterations is pixels short on a wide lens. OpenCV 5 merged the two functions.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-4)
# Keys and names, in small letters and without punctuation. The key "model" may name the product instead.
_MODEL_KEYS = {
    "distortionmodel",
    "distortiontype",
    "distmodel",
    "cameramodel",
    "cameratype",
    "lensmodel",
    "model",
}
_MODELS = {
    **dict.fromkeys(("fisheye", "opencvfisheye", "equidistant", "equi", "kannalabrandt", "kb"), "fisheye"),
    **dict.fromkeys(
        ("plumbbob", "rationalpolynomial", "radtan", "radialtangential", "brownconrady"), "ordinary"
    ),
    **dict.fromkeys(("opencv", "pinhole", "standard", "none", ""), "ordinary"),
}
_OTHER_MODELS = re.compile("omni|sphere|inversebrown|thinprismfisheye|radialfisheye|^(mei|ds|e?ucm|fov)$")


class Lens(JsonRecord):
    """A camera matrix, with OpenCV's ordinary distortion or its fisheye distortion."""

    model_config = ConfigDict(extra="ignore")  # other programs' files carry more
    made_by = "qnav calibrate camera"

    image_size: tuple[_Side, _Side]
    camera_matrix: Matrix
    dist_coeffs: tuple[Number, ...]
    distortion_model: Literal["fisheye"] | None = None  # None is OpenCV's ordinary model
    rms_px: NonNegative | None = None
    virtual_seed: int | None = None  # of the virtual camera that was measured, if it was one

    @model_validator(mode="before")
    @classmethod
    def _with_its_model(cls, data: Any) -> Any:
        """Programs name the model under several keys, and ignoring any of them would give wrong poses."""
        if not isinstance(data, dict):
            return data
        named = set()
        for key, value in data.items():
            letters = re.sub("[^a-z]", "", key.lower())
            if "fisheye" in letters and value in (True, "true", "True"):
                named.add("fisheye")
            elif letters in _MODEL_KEYS and isinstance(value, str):
                word = re.sub("[^a-z]", "", value.lower())
                if word not in _MODELS and (letters.startswith("dist") or _OTHER_MODELS.search(word)):
                    raise ValueError(
                        f"its lens model is {value!r:.40}, and qnav reads only OpenCV's ordinary model "
                        "(plumb_bob) and its fisheye model (equidistant)"
                    )
                named.add("fisheye" if "fisheye" in word else _MODELS.get(word, ""))
        return data | {"distortion_model": "fisheye" if "fisheye" in named else None}

    @field_validator("dist_coeffs", mode="before")
    @classmethod
    def _flat(cls, numbers: Any) -> Any:
        """OpenCV gives them as a matrix of one row, or of one column."""
        if not isinstance(numbers, list) or not all(isinstance(row, list) for row in numbers):
            return numbers
        is_vector = len(numbers) == 1 or all(len(row) == 1 for row in numbers)
        return [number for row in numbers for number in row] if is_vector else numbers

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
        if self.distortion_model and len(self.dist_coeffs) != 4:
            raise ValueError(f"a fisheye lens has 4 'dist_coeffs', not {len(self.dist_coeffs)}")
        if len(self.dist_coeffs) not in (4, 5, 8, 12, 14):
            raise ValueError(f"'dist_coeffs' takes 4, 5, 8, 12 or 14 numbers, not {len(self.dist_coeffs)}")
        return self

    def pixels(self, rays: Floats) -> Floats:
        """Where points (n, 3) in the camera's own frame appear."""
        still = np.zeros(3)
        if self.distortion_model:
            pixels, _ = cv2.fisheye.projectPoints(rays.reshape(-1, 1, 3), still, still, *self._arrays())
        else:
            pixels, _ = cv2.projectPoints(rays, still, still, *self._arrays())
        return np.asarray(pixels, float).reshape(-1, 2)

    def rays(self, pixels: Floats) -> Floats:
        """The points (n, 3) at depth 1 that appear at these pixels."""
        points = np.ascontiguousarray(pixels).reshape(-1, 1, 2)
        if self.distortion_model:
            flat = cv2.fisheye.undistortPoints(points, *self._arrays())
        else:
            flat = _undistort(points, *self._arrays(), R=None, P=None, criteria=_CONVERGED)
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
