"""Takes views of the board from a live camera by itself, and says what it still needs."""

import cv2

from qnav.vision.arrays import grey
from qnav.vision.camera import Frame
from qnav.vision.chessboard import BoardView, bare_regions, coverage, find_board
from qnav.vision.lens_fit import MAX_PICTURES, LensFit, PoorViewsError, fit_lens

WANTED_VIEWS = 12
_NEW_VIEW = 0.03  # these two are shares of the picture's width
_STILL = 0.002
_STILL_S = 0.25  # a rolling shutter skews a moving board


class ViewCollector:
    """Offer it frames until it is `finished`. `advice` says where the board should go next."""

    def __init__(self) -> None:
        self.views: list[BoardView] = []
        self.photographs: dict[str, bytes] = {}  # JPEG files of the views, by name
        self.fit: LensFit | None = None  # once the views are good enough
        self.advice = "Hold the board in view, tilted by about 30 degrees."
        self.board: BoardView | None = None
        self._held: tuple[BoardView, float] | None = None  # where the board came to rest, and when

    @property
    def finished(self) -> bool:
        return self.fit is not None or len(self.views) >= MAX_PICTURES

    def offer(self, frame: Frame) -> None:
        board = self.board = find_board(f"{len(self.views) + 1:03}.jpg", frame.picture)
        if board is None:
            self._held = None
        elif self._held is None or board.distance(self._held[0]) > _STILL:
            self._held = board, frame.time
        elif frame.time - self._held[1] >= _STILL_S and self.is_new(board):
            self.views.append(board)
            self.photographs[board.name] = cv2.imencode(".jpg", grey(frame.picture))[1].tobytes()
            self._judge()

    def is_new(self, board: BoardView) -> bool:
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
