"""The connected regions of a mask, and simple morphology."""

import cv2
import numpy as np

from qnav.vision.arrays import Flags, Floats, Picture

_SPECK_PX, _POCKET_PX = 8, 150  # areas


def square(side: int) -> Picture:
    """A structuring element."""
    return np.ones((side, side), np.uint8)


def grown(mask: Flags, pixels: int) -> Flags:
    """By this many pixels each way."""
    return cv2.dilate(mask.view(np.uint8), square(2 * pixels + 1)).view(bool)


def tidied(mask: Flags, gap_px: int = 3) -> Flags:
    """With narrow gaps closed, and without specks or small pockets."""
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, square(gap_px))
    for outline in cv2.findContours(closed, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        area = cv2.contourArea(outline, oriented=True)  # positive for a hole
        if 0 < area < _POCKET_PX:
            cv2.fillPoly(closed, [outline], (1,))
        elif area <= 0 and len(outline) / 2 + 1 - area < _SPECK_PX:  # its pixels, by Pick's theorem
            cv2.fillPoly(closed, [outline], (0,))
    return closed.view(bool)


class Regions:
    """Arrays of the regions' properties are indexed by label, and label 0 is no region.

    A neck that is narrower than `neck_px` does not join two regions.
    `background` is the largest region, which is not among them: it would take most of the time.
    """

    def __init__(self, mask: Flags, neck_px: int) -> None:
        self.rim_px = neck_px // 2  # of each region, which `values` leaves out
        self._count, labels = cv2.connectedComponents(
            wide := cv2.erode(mask.view(np.uint8), square(neck_px)), connectivity=4, ltype=cv2.CV_16U
        )
        largest = labels == 1 + np.bincount(labels[::4, ::4].ravel(), minlength=2)[1:].argmax()
        self.background = grown(largest, self.rim_px)
        self._labels = labels * ~largest
        self._pixels = np.flatnonzero(wide.view(bool) & ~largest)
        self._owners: Picture = labels.take(self._pixels)
        self.areas = np.bincount(self._owners, minlength=self._count)

    def values(self, picture: Picture) -> Picture:
        """Those of its pixels that are in any region."""
        return picture.take(self._pixels)

    def mean(self, values: Picture) -> Floats:
        """Of such `values`, over each region. For flags, it is the share that are set."""
        return np.bincount(self._owners, values, self._count) / np.maximum(self.areas, 1)

    def sum_beside(self, pixels: Picture, values: Picture, reach: int) -> Floats:
        """Of the values at these flat indices that are within `reach` of each region."""
        owners = cv2.dilate(self._labels, square(2 * (reach + self.rim_px) + 1)).take(pixels)
        return np.asarray(np.bincount(owners, values, self._count), float)

    def mask(self, chosen: Flags) -> Flags:
        """The pixels of the chosen regions."""
        mask = np.zeros(self._labels.shape, bool)
        mask.put(self._pixels[chosen[self._owners]], True)
        return grown(mask, self.rim_px)
