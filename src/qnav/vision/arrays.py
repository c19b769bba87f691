"""The arrays that the camera's code passes round, and the small things done to all of them."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]  # of bytes: grey, or blue-green-red as OpenCV has it
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Size = tuple[int, int]  # width and height in pixels

_SIZE_SLACK_PX = 2  # some programs save a picture a pixel larger


def size_of(picture: Picture) -> Size:
    """Width and height."""
    return picture.shape[1], picture.shape[0]


def same_size(one: Size, other: Size) -> bool:
    """To within a pixel or two."""
    return max(abs(one[0] - other[0]), abs(one[1] - other[1])) <= _SIZE_SLACK_PX


def grey(picture: Picture) -> Picture:
    """The picture itself, if it is grey already."""
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def shrunk(picture: Picture, factor: int) -> Picture:
    """Each pixel is the mean of `factor` by `factor`."""
    height, width = (side // factor for side in picture.shape[:2])
    if factor == 1 or not min(height, width):
        return picture
    return cv2.resize(
        picture[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def unshrunk(pixels: Picture, factor: float) -> Floats:
    """Where pixels of a `shrunk` picture are in the original."""
    return (np.asarray(pixels, np.float64) + 0.5) * factor - 0.5


def sample(picture: Picture, places: Picture, border: int = cv2.BORDER_CONSTANT) -> Picture:
    """The picture's values at a grid of float32 (x, y)."""
    no_second_map: Any = None
    return cv2.remap(picture, places, no_second_map, cv2.INTER_LINEAR, borderMode=border)
