"""Takes views of the board from a live camera by itself, and says what it still needs."""

import cv2
import numpy as np

from qnav.vision.arrays import Picture, grey
from qnav.vision.board import BoardView, bare_regions, coverage, find_board
from qnav.vision.camera import Frame
from qnav.vision.lens_fit import MAX_PICTURES, LensFit, PoorViewsError, fit_lens
from qnav.vision.overlay import in_colour

WANTED_VIEWS = 12
_NEW_VIEW = 0.03  # these two are shares of the picture's width
_STILL = 0.002
_STILL_S = 0.25  # a rolling shutter skews a moving board
_BARE, _TAKEN, _MOVING = (0, 94, 213), (115, 220, 0), (0, 200, 255)  # blue, green, red


class Coach:
    def __init__(self) -> None:
        self.views: list[BoardView] = []
        self.photographs: dict[str, bytes] = {}  # JPEG files of the views, by name
        self.fit: LensFit | None = None  # once the views are good enough
        self.advice = "Hold the board in view, tilted by about 30 degrees."
        self._board: BoardView | None = None
        self._held: tuple[BoardView, float] | None = None  # where the board came to rest, and when

    @property
    def finished(self) -> bool:
        return self.fit is not None or len(self.views) >= MAX_PICTURES

    def offer(self, frame: Frame) -> None:
        board = self._board = find_board(f"{len(self.views) + 1:03}.jpg", frame.picture)
        if board is None:
            self._held = None
        elif self._held is None or board.distance(self._held[0]) > _STILL:
            self._held = board, frame.time
        elif frame.time - self._held[1] >= _STILL_S and self._is_new(board):
            self.views.append(board)
            self.photographs[board.name] = cv2.imencode(".jpg", grey(frame.picture))[1].tobytes()
            self._judge()

    def annotated(self, picture: Picture) -> Picture:
        """Any size of the last frame, tinted where no view has been, with the board's corners marked."""
        canvas = in_colour(picture)
        height, width = canvas.shape[:2]
        cells = coverage(self.views).astype(np.uint8)
        bare = cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST) == 0
        canvas[bare] = canvas[bare] // 2 + np.array(_BARE, np.uint8) // 2
        if self._board:
            colour = _MOVING if self._is_new(self._board) else _TAKEN
            for x, y in np.rint(self._board.corners * width / self._board.size[0]).astype(int).tolist():
                cv2.circle(canvas, (x, y), 4, colour, cv2.FILLED, cv2.LINE_AA)
        return canvas

    def _is_new(self, board: BoardView) -> bool:
        return all(board.distance(view) > _NEW_VIEW for view in self.views)

    def _judge(self) -> None:
        if bare := bare_regions(coverage(self.views)):
            self.advice = f"Hold it still, and tilted, at the {', '.join(bare[:3])}."
        elif len(self.views) < WANTED_VIEWS:
            self.advice = "Hold it still anywhere, tilted another way."
        else:
            try:
                self.fit = fit_lens(self.views)
            except PoorViewsError as error:
                self.advice = str(error).splitlines()[0]
