import numpy as np
import pytest
import shapely
from PIL import Image
from scenes import arena_with

from qnav.common.shipped import locate
from qnav.planning.shortest_paths import ShortestPaths
from qnav.reports.arena import floor_plan
from qnav.task.free_space import wall_shapes
from qnav.task.robot import Robot
from qnav.task.task import Task


@pytest.mark.parametrize(("name", "metres"), [("obstacle12", 1.269), ("obstacle_hard", 1.989)])
def test_the_way_drawn_is_the_shortest_and_clear_of_the_walls(name, metres):
    task = Task.load(name)
    way = shapely.LineString(ShortestPaths(task).route(task.arena.start.center))
    assert way.length == pytest.approx(metres, rel=0.012)
    assert shapely.distance(way, wall_shapes(task.arena)).min() > 0.069


def test_a_closed_corner_is_marked_and_a_name_stays_text(tmp_path):
    arena = arena_with([(-0.3, 0.45, 0.02, 0.3), (-0.45, 0.3, 0.3, 0.02)], name=r"$\oops$")
    figure = floor_plan(arena, Robot(), None)
    figure.savefig(tmp_path / "plan.png", dpi=figure.dpi)
    picture = np.array(Image.open(tmp_path / "plan.png"), int)[::-1]

    def redness(*point):
        column, row = figure.axes[0].transData.transform(point).astype(int)
        return picture[row, column, 0] - picture[row, column, 2]

    assert redness(-0.45, 0.45) > 50 > redness(0.05, 0.05)


def test_the_command_draws_and_says_what_is_next(qnav, tmp_path):
    said = qnav("draw", "kit_room", "--robot", "kit").stdout
    assert "Next: qnav train kit_room --robot kit" in said and "Warning" not in said
    assert [path.name for path in tmp_path.iterdir()] == ["kit_room.png"]
    assert ".png, .svg, .pdf" in qnav("draw", "kit_room", "--out", "plan", status=1).stderr


def test_an_arena_that_is_refused_is_drawn_all_the_same(qnav, tmp_path):
    text = locate("arena", "obstacle12").read_text()
    (tmp_path / "shut.toml").write_text(
        text.replace("walls = [", "walls = [{center=[0,0], size=[1.2,0.02]},")
    )
    assert "walls shut it off" in qnav("draw", "shut.toml", "--out", "shut.SVG", status=1).stderr
    assert "<svg" in (tmp_path / "shut.SVG").read_text()
