"""`qnav calibrate print`, `camera` and `arena`."""

import re
import shlex
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from qnav.common.choices import RoomKind
from qnav.common.errors import QnavError, checked_seed
from qnav.common.events import Listener, Notice, Progress, ignore
from qnav.common.files import OutputFolder, new_folder, output_file, printable
from qnav.common.shipped import DEFAULT_ARENA
from qnav.common.signals import stoppable
from qnav.reports.calibration_text import lens_notices, rig_notices
from qnav.reports.overlay import draw_arena, draw_coverage, draw_markers
from qnav.reports.window import open_preview, preview_size
from qnav.runs.output import RunResult, writing
from qnav.runs.settings import (
    DEFAULT_LENS,
    DEFAULT_RIG,
    LensSettings,
    MarkerSettings,
    PrintSettings,
    RigSettings,
)
from qnav.task.arena import Arena, load_arena
from qnav.task.shapes import MAX_SIDE_M
from qnav.vision.arrays import Picture, Size
from qnav.vision.camera import LiveCamera, camera_number, fresh_frames
from qnav.vision.floor_picture import floor_picture_path, robot_in_floor_picture
from qnav.vision.lens import Lens
from qnav.vision.lens_fit import MAX_PICTURES, LensFit, calibrate_lens, fit_lens
from qnav.vision.recording import OVERLAY_SUFFIX, RecordedFrame, Recording, write_picture
from qnav.vision.rig import Layout
from qnav.vision.sources import colour_pictures
from qnav.vision.survey import SurveyError, calibrate_arena
from qnav.vision.view_collector import ViewCollector

_LEAST_FLOOR_M = 0.3
_VIRTUAL_RADIUS = 0.07  # of the robot in a virtual picture


def print_markers(settings: PrintSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is that of the PDF."""
    from qnav.reports.printout import too_small, write_printout  # matplotlib is slow to import

    (arena, layout), sizes, out = _planned(settings), settings.given_sizes(), output_file(settings.out)
    options = [f"--{name.replace('_', '-')} {metres:g}" for name, metres in sizes.items()]
    if bare := settings.floor is not None:
        options.insert(0, "--floor {:g}x{:g}".format(*2 * layout.corner_centres[2]))
    else:
        options.insert(0, f"--arena {shlex.quote(printable(settings.arena))}")
    with writing(out, emit) as path:
        pages = write_printout(path, arena, layout, settings.paper, " ".join(options), bare)
    emit(Notice(f"{pages} {settings.paper.capitalize()} pages for {arena.label}: {out}", "headline"))
    emit(Notice("Print them at 100% on matt paper, check the ruler, and follow the first page."))
    if words := too_small(layout):
        emit(Notice(words))
    return RunResult(path=out)


def measure_lens(settings: LensSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is that of the camera's file."""
    out = output_file(settings.out or _usual_file(DEFAULT_LENS, settings))
    if (source := _checked_source(settings)) is None:
        from qnav.virtual.scene import Scene

        fit = Scene(load_arena(DEFAULT_ARENA), _VIRTUAL_RADIUS, checked_seed(settings.seed)).calibrated_lens()
    elif (number := camera_number(source)) is not None:
        OutputFolder(out.parent).made()  # or the views would be taken in vain
        fit = _fit_live(number, settings, out, emit)
    elif settings.size:
        raise QnavError("--size is for a live camera. Leave it out: a recording has its own.")
    else:
        fit = calibrate_lens(_board_frames(Recording(source), emit))
    with writing(out, emit) as path:
        fit.lens.write(path)
    for notice in lens_notices(fit, out):
        emit(notice)
    return RunResult(path=out)


def measure_rig(settings: RigSettings, emit: Listener = ignore) -> RunResult:
    """The result's path is that of the rig's file. Beside it are the floor picture and an overlay."""
    source, out = _checked_source(settings), output_file(settings.out or _usual_file(DEFAULT_RIG, settings))
    lens = Lens.load(settings.camera or _usual_file(DEFAULT_LENS, settings))
    (arena, layout), bare = _planned(settings), settings.floor is not None
    try:
        with closing(_arena_pictures(source, lens, arena, layout, bare, settings.room)) as pictures:
            found = calibrate_arena(pictures, lens, layout)
    except SurveyError as error:
        with writing(refused := out.with_name(f"{out.stem}-refused{OVERLAY_SUFFIX}"), emit) as path:
            write_picture(path, draw_markers(error.picture))
        raise QnavError(f"{error}\nWhat the camera saw: {refused}") from None
    with writing(out, emit) as path:
        found.rig.write(path)
        write_picture(floor_picture_path(path), found.picture)
        drawn = draw_markers(found.picture, over=draw_arena(found.picture, found.rig, arena, marks=not bare))
        write_picture(path.with_suffix(OVERLAY_SUFFIX), drawn)
    for notice in rig_notices(found, out, out.with_suffix(OVERLAY_SUFFIX), bare):
        emit(notice)
    emit(Notice(f"The floor picture, with which later pictures are compared: {floor_picture_path(out)}"))
    if bare:
        for words in robot_in_floor_picture(found.picture, found.rig):
            emit(Notice(words, "warning"))
        camera = ["SOURCE" if source is None or camera_number(source) is None else source]
        following = shlex.join(["qnav", "map", *camera, *["--rig", out.as_posix()] * (out != DEFAULT_RIG)])
        emit(Notice(f"Next, put things on the floor, and run: {following}"))
    return RunResult(path=out)


def _planned(settings: MarkerSettings) -> tuple[Arena, Layout]:
    """A bare floor's arena is what lies within the markers, so that the robot never drives over them."""
    sizes = settings.given_sizes()
    if settings.floor is None:
        return (arena := load_arena(settings.arena)), Layout.for_arena(arena, **sizes)
    if settings.arena != DEFAULT_ARENA:
        raise QnavError("Give either --arena or --floor. --floor is for a floor that has no arena file.")
    number = r"\s*(\d+\.?\d*|\.\d+)\s*m?\s*"
    if not (match := re.fullmatch(f"{number}[x\u00d7*]{number}", settings.floor.lower().replace(",", "."))):
        raise QnavError(
            "--floor takes the metres between the markers' centres, as in 2.0x1.5, "
            f"not '{printable(settings.floor):.40}'."
        )
    sizes.setdefault("corner_height", 0.0)
    offset = Layout.for_arena(_bare_floor((1.0, 1.0)), **sizes).corner_offset
    width, height = (round(float(side) - 2 * offset, 6) for side in match.groups())
    if min(width, height) < _LEAST_FLOOR_M or max(width, height) > MAX_SIDE_M:
        raise QnavError(
            f"Each side of --floor must be from {_LEAST_FLOOR_M + 2 * offset:g} to {MAX_SIDE_M:g} m. "
            "Write it in metres, as in 2.0x1.5."
        )
    return (arena := _bare_floor((width, height))), Layout.for_arena(arena, **sizes)


def _bare_floor(size: tuple[float, float]) -> Arena:
    marks = {"start": {"center": (0, 0), "size": (0, 0)}, "goal": {"center": (0, 0), "radius": 0.1}}
    return Arena.parse({"name": "the floor", "size": size, "rim": False} | marks, "--floor")


def _usual_file(name: Path, settings: LensSettings | RigSettings) -> Path:
    return Path(f"virtual-{name}") if settings.virtual else name


def _checked_source(settings: LensSettings | RigSettings) -> str | None:
    if settings.virtual != (settings.source is None):
        raise QnavError("Give either a camera's number, a video or pictures, or else --virtual.")
    return settings.source


def _board_frames(recording: Recording, emit: Listener) -> Iterator[RecordedFrame]:
    for done, frame in enumerate(recording.frames(most=MAX_PICTURES)):
        emit(Progress("Finding the board", recording.share(done * recording.stride(MAX_PICTURES))))
        yield frame


def _arena_pictures(
    source: str | None, lens: Lens, arena: Arena, layout: Layout, bare: bool, room: RoomKind
) -> Generator[Picture, None, None]:
    if source is None:
        from qnav.virtual.scene import Scene

        if lens.virtual_seed is None:
            raise QnavError("That lens is a real camera's. Run `qnav calibrate camera --virtual` first.")
        scene = Scene(arena, _VIRTUAL_RADIUS, lens.virtual_seed, layout, room == "home")
        yield from [scene.floor_picture()] if bare else scene.pictures((*arena.start.center, 0.0))
    else:
        yield from colour_pictures(source, lens.image_size)


def _fit_live(number: int, settings: LensSettings, out: Path, emit: Listener) -> LensFit:
    """Take views until they are good enough, or until the user stops it."""
    collector, told = ViewCollector(), ""
    with ExitStack() as stack:
        camera = stack.enter_context(LiveCamera(number, _resolution(settings.size)))
        window = open_preview(stack, "qnav calibrate camera", emit) if settings.view else None
        stop = stack.enter_context(stoppable(emit))
        stack.callback(_save_views, collector, out, emit)
        for frame in fresh_frames(camera, stop):
            collector.offer(frame)
            if collector.finished:
                break
            if (words := f"Views taken: {len(collector.views)}. {collector.advice}") != told:
                emit(Notice(told := words))
            if window:
                picture = draw_coverage(preview_size(frame.picture), collector)
                window.show(picture, f"{words}\nOrange is still bare. Q stops.")
                if window.dismissed():
                    break
    return collector.fit or fit_lens(collector.views)


def _resolution(text: str | None) -> Size | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d{2,5})\s*x\s*(\d{2,5})", text.strip().lower()):
        return int(match[1]), int(match[2])
    raise QnavError(f"--size takes a width and a height in pixels, as in 1280x720, not '{text}'.")


def _save_views(collector: ViewCollector, out: Path, emit: Listener) -> None:
    """However it ends, the views can be used again as a folder."""
    if collector.photographs:
        with OutputFolder(new_folder(out.parent, f"{out.stem}-views")) as output:
            for name, jpeg in collector.photographs.items():
                output.path(name).write_bytes(jpeg)
        emit(Notice(f"The views are in {output.folder}"))
