"""Black-and-white pictures, and ROS maps: a picture with a .yaml file that says how to read it."""

import warnings
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image, ImageOps
from pydantic import ConfigDict, Field, FiniteFloat

from qnav.common.errors import QnavError
from qnav.common.schema import Record, read_text, small_file
from qnav.maps.occupancy import OccupancyGrid
from qnav.maps.source import MapFrame

MAX_PIXELS = 40_000_000
SUFFIXES = ".png", ".pgm", ".pbm", ".ppm", ".pnm", ".bmp", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".webp"
_FORMATS = "PNG", "PPM", "BMP", "JPEG", "GIF", "TIFF", "WEBP"  # some of Pillow's others start a program
_UNKNOWN = 50 / 255  # the occupancy with which ROS saves unknown cells
_Shades = NDArray[np.unsignedinteger]


class _RosMap(Record):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    image: Annotated[str, Field(min_length=1, pattern="^[^\x00]*$")]
    resolution: Annotated[FiniteFloat, Field(ge=1e-4, le=25)]
    origin: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    negate: bool = False
    free_thresh: Annotated[FiniteFloat, Field(ge=0, le=1)] = 0.196
    mode: Literal["trinary", "scale", "raw"] = "trinary"


def read_ros_map(path: Path) -> OccupancyGrid:
    """As ROS's map server reads it. A cell is free only if it is known to be."""
    text = read_text(small_file(path, 1_000_000))
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise QnavError(
                f"{path} uses YAML's aliases, which a ROS map has no need of. Write the values out."
            )
        described = _RosMap.parse(yaml.safe_load(text), path)
    except QnavError:
        raise
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise QnavError(f"{path} is not a ROS map's YAML: {' '.join(str(error).split())[:300]}") from None
    # A map that was saved on another computer often names its picture by a path there.
    named, beside = path.parent / described.image, path.parent / PureWindowsPath(described.image).name
    if not (picture := next((it for it in (named, beside) if it.is_file()), None)):
        raise QnavError(
            f"{path} names the picture '{described.image}', which is missing. Put it beside the .yaml."
        )
    channels, opaque = _read(picture)
    # Each possible sum of the channels is judged once, which spares a large picture much memory.
    shades = np.linspace(0, 1, channels.shape[2] * np.iinfo(channels.dtype).max + 1)
    occupancy = shades * 2.55 if described.mode == "raw" else shades if described.negate else 1 - shades
    # ROS 2 writes a free_thresh of 0.25, under which its own unknown cells would count as free.
    is_free = (occupancy < described.free_thresh) & (np.abs(occupancy - _UNKNOWN) > 0.002)
    free = is_free[channels.sum(axis=2, dtype=np.uint16)] & opaque
    return OccupancyGrid(free, described.resolution, MapFrame(*described.origin), picture)


def read_picture(path: Path, cell: float) -> OccupancyGrid:
    """Light and transparent pixels are floor. Dark ones, and those of a strong colour, are walls."""
    channels, opaque = _read(path)
    white = np.iinfo(channels.dtype).max
    shades = np.where(opaque, channels.min(axis=2), white)
    darkest, lightest = int(shades.min()), int(shades.max())
    free = shades > ((darkest + lightest) / 2 if lightest - darkest > white / 5 else white / 2)
    # A picture from a ROS map has much of one grey, for what is unknown.
    unknown = (shades == round(white * (1 - _UNKNOWN))) & (lightest > 0.99 * white)
    return OccupancyGrid(free & ~unknown if unknown.mean() > 0.05 else free, cell, picture=path)


def _read(path: Path) -> tuple[_Shades, NDArray[np.bool_]]:
    """The grey or the three colours of each pixel, and whether it is opaque."""
    too_large = QnavError(
        f"{path} is over the limit of {MAX_PIXELS // 10**6} million pixels. Make it smaller."
    )
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise too_large
            picture = ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I"):  # 16 bits of grey
                return np.asarray(picture).astype(np.uint16)[..., None], np.ones((1, 1), bool)
            pixels = np.asarray(picture.convert("RGBA"))
            return pixels[..., :3], pixels[..., 3] > 127
    except Image.DecompressionBombError:
        raise too_large from None
    except QnavError:
        raise
    except (OSError, SyntaxError, ValueError):
        raise QnavError(f"{path} is damaged, or is not a picture. Save it again as a PNG.") from None
