"""Tracks the robot through a recording or a live camera, into the rows of poses.csv."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from qnav.common.errors import QnavError
from qnav.vision.arrays import Picture
from qnav.vision.camera import Camera, CameraError, fresh_frames
from qnav.vision.detection import Detection, Miss, TrackingProblem
from qnav.vision.markers import foreign
from qnav.vision.recording import Recording, is_cut_short
from qnav.vision.rig import Rig
from qnav.vision.tracker import Tracker

COLUMNS = ("frame", "x", "y", "heading")
LIVE_COLUMNS = (*COLUMNS, "time", "age")
_GIVE_UP_AFTER = 20  # frames, if all of them show a fault in the set-up
_NOTED_MOVE_M = 0.002
_UNREADABLE = TrackingProblem(Miss.UNREADABLE, "The file is damaged, or is not a picture.")

Row = tuple[object, ...]


class PoseLog:
    """It yields each row as it goes, and keeps only counts. Setting `stop` ends the rows early."""

    def __init__(
        self,
        rig: Rig,
        watch: Callable[[Detection], None] = lambda _: None,
        stop: threading.Event | None = None,
    ) -> None:
        self.tracker, self.stop = Tracker(rig), stop or threading.Event()
        self.frames = 0
        self.misses: Counter[Miss] = Counter()
        self.first_misses: dict[Miss, tuple[str, str]] = {}  # the frame's name, and the words
        self.failure: str | None = None  # why the rows ended early, or hold no pose
        self.notes: list[str] = []
        self._watch, self._knocked = watch, False

    @property
    def found(self) -> int:
        return self.frames - self.misses.total()

    def recorded(self, recording: Recording) -> Iterator[Row]:
        last = None
        for name, picture, moment in recording.frames():
            if self.stop.is_set():
                break
            if picture is None:
                yield self._row(name, Detection(moment, problem=_UNREADABLE))
            else:
                yield self._row(name, self.tracker.track(last := picture, moment))
        else:
            if recording.is_video and is_cut_short(recording.path):
                self.notes.append(
                    f"The video's file is cut short, and ends after {self.frames:,} frames. Copy it again."
                )
        self._conclude(last)

    def live(self, camera: Camera, seconds: float = math.inf) -> Iterator[Row]:
        """`time` is from the first frame's arrival, and `age` is from a frame's arrival to its pose."""
        started = picture = None
        try:
            for picture, arrived in fresh_frames(camera, self.stop):
                started = arrived if started is None else started
                if arrived - started > seconds:
                    break
                detection = self.tracker.track(picture, arrived)
                timing = round(arrived - started, 4), round(time.monotonic() - arrived, 4)
                yield *self._row(f"frame {self.frames}", detection), *timing
        except CameraError as error:
            self.failure = str(error)
        else:
            self._conclude(picture)

    def _row(self, name: str, detection: Detection) -> Row:
        row = self.frames, *(detection.pose or ("", "", ""))
        self.frames += 1
        if detection.problem:
            self.misses[detection.problem.kind] += 1
            self.first_misses.setdefault(detection.problem.kind, (name, detection.problem.words))
        if self.tracker.moved > _NOTED_MOVE_M and not self._knocked:
            self._knocked = True
            self.notes.append(f"The camera had moved by {name}. The poses are corrected for that.")
        if self.frames == _GIVE_UP_AFTER:
            self._refuse_bad_set_up()
        self._watch(detection)
        return row

    def _refuse_bad_set_up(self) -> None:
        faults = [kind for kind, _ in self.misses.most_common() if kind is not Miss.UNREADABLE]
        if faults and not self.found and all(kind.is_set_up for kind in faults):
            raise QnavError(self.first_misses[faults[0]][1])

    def _conclude(self, last: Picture | None) -> None:
        """An empty arena is a true result. No pose for any other reason is a failure."""
        self._refuse_bad_set_up()
        if self.found or not self.frames:
            return
        if self.misses.keys() != {Miss.NOT_SEEN}:
            self.failure = "No frame gave a pose."
        elif last is not None:
            self.failure = foreign(last)  # the robot may wear another kind of marker
