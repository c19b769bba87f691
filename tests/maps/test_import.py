"""`qnav import` of each kind of map, as people save them."""

import json
import math

import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw
from scenes import mixed_room, solid

from qnav import QnavError
from qnav.api import evaluate, go, import_map
from qnav.task.arena import load_arena
from qnav.task.robot import Robot
from qnav.task.task import Task
from qnav.webots.project import world_for

ENDS = {"start": (1.5, 2.5), "goal": (3.5, 3.5)}
MOUSE = Robot(radius=0.04, step=0.025, head={"offset": 0.02})
MAZE = """\
o---o---o---o
| G   G |   |
o---o   o   o
| S |       |
o   o---o   o
|           |
o---o---o---o
"""
GRID = "type octile\nheight 3\nwidth 5\nmap\n.....\n.@T..\n....W\n"


@pytest.fixture
def read(tmp_path):
    def run(name, text=None, **options):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        run.said = []
        return import_map(
            tmp_path / name, tmp_path / "out" / "arena.toml", on_event=run.said.append, **options
        )

    return run


def room_picture():
    """3 x 2 m of floor in unknown space, with a pot, a slanted wall and an unknown patch, at 5 cm."""
    draw = ImageDraw.Draw(picture := Image.new("L", (100, 80), 205))
    draw.rectangle((19, 19, 80, 60), 254, 0)
    draw.ellipse((40, 25, 50, 35), 0)
    draw.line((55, 55, 70, 42), 0, 2)
    draw.rectangle((30, 40, 33, 43), 205)
    draw.rectangle((2, 2, 8, 8), 254)
    return picture


def ros_yaml(image="map.png", origin=(0, 1, 0), negate=0, free=0.196):
    return (
        f"image: {image}\nresolution: 0.05\norigin: {list(origin)}\nnegate: {negate}\nfree_thresh: {free}\n"
    )


def same_arena(one, other):
    return (one.size, one.start, one.goal) == (other.size, other.start, other.goal) and (
        solid(one).symmetric_difference(solid(other)).area < 1e-9
    )


def test_a_ros_map_is_cropped_and_no_wall_shrinks(read, tmp_path):
    room_picture().save(tmp_path / "map.png")
    arena = read("map.yaml", ros_yaml(), **ENDS)
    assert (arena.size, arena.start.center, arena.goal.center) == ((3, 2), (-1, -0.5), (1, 0.5))
    rows, columns = np.nonzero(np.array(room_picture())[20:60, 20:80] < 250)
    cells = shapely.union_all(
        shapely.box(columns / 20 - 1.5, 0.95 - rows / 20, columns / 20 - 1.45, 1 - rows / 20)
    )
    walls = solid(arena, rim=False)
    assert walls.buffer(1e-6).contains(cells) and cells.buffer(0.04).contains(walls)
    assert shapely.count_coordinates(walls) < 0.6 * shapely.count_coordinates(cells.simplify(1e-9))
    assert "1 free areas" in str(read.said) and "(2.5, 3)" in str(read.said)
    assert Image.open(tmp_path / "out" / "arena-plan.png").width > 500


SAVED_AS = {
    "pgm": lambda it: (it, ros_yaml("map.pgm"), "map.pgm"),
    "16-bit pgm": lambda it: (Image.fromarray(np.array(it, np.uint16) * 257), ros_yaml("map.pgm"), "map.pgm"),
    "16-bit png": lambda it: (Image.fromarray(np.array(it, np.uint16) * 257), ros_yaml(), "map.png"),
    "colour": lambda it: (it.convert("RGB"), ros_yaml(), "map.png"),
    "alpha": lambda it: (it.convert("RGBA"), ros_yaml(), "map.png"),
    "palette": lambda it: (it.convert("P"), ros_yaml(), "map.png"),
    "negate": lambda it: (it.point(lambda shade: 255 - shade), ros_yaml(negate="true"), "map.png"),
    "crlf and a mark": lambda it: (it, "\ufeff" + ros_yaml().replace("\n", "\r\n"), "map.png"),
    "by ROS 2": lambda it: (it, ros_yaml(free=0.25) + "mode: trinary\n", "map.png"),
    "elsewhere": lambda it: (it, ros_yaml("/no/such/folder/map.png"), "map.png"),
    "a quarter turn": lambda it: (
        it.rotate(-90, expand=True),
        ros_yaml(origin=(5, 1, math.pi / 2)),
        "map.png",
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_map_as_people_save_it_gives_the_same_arena(read, tmp_path, way):
    room_picture().save(tmp_path / "clean.png")
    clean = read("clean.yaml", ros_yaml("clean.png"), **ENDS)
    picture, text, name = SAVED_AS[way](room_picture())
    picture.save(tmp_path / name)
    assert same_arena(read("map.yaml", text, **ENDS), clean)


def test_a_turned_origin_turns_the_points_and_not_the_arena(read, tmp_path):
    room_picture().save(tmp_path / "map.png")
    turned = {key: complex(x, y - 1) * np.exp(0.5j) + (7 - 3j) for key, (x, y) in ENDS.items()}
    arena = read(
        "map.yaml", ros_yaml(origin=(7, -3, 0.5)), **{key: (z.real, z.imag) for key, z in turned.items()}
    )
    assert "turned by 28.65 degrees" in str(read.said)
    assert same_arena(arena, read("map.yaml", ros_yaml(), **ENDS))


def test_a_drawing_in_colour_on_nothing_is_one_in_black_on_white(read, tmp_path):
    for name, paper, ink in ("a.png", "white", "black"), ("b.png", (0, 0, 0, 0), "gold"):
        ImageDraw.Draw(picture := Image.new("RGBA", (60, 40), paper)).rectangle((20, 0, 21, 24), ink)
        picture.save(tmp_path / name)
        (wall,) = read(name, cell=0.02).walls
        assert (wall.center, wall.size) == ((-0.18, 0.15), (0.04, 0.5))
        assert "marks no start and goal" in str(read.said)


@pytest.mark.parametrize("text", [MAZE, MAZE.replace("\n", " \r\n") + "\r\n", MAZE.replace("o", "+")])
def test_a_micromouse_maze_by_hand(read, text):
    arena = read("maze.txt", text, robot=MOUSE)
    assert (arena.size, arena.start.center, arena.goal.radius) == ((0.528, 0.528), (-0.18, 0), 0.084)
    assert arena.goal.center[1] == pytest.approx(0.18) and -0.181 < arena.goal.center[0] < 0.001
    assert {(wall.center, wall.size) for wall in arena.walls} == {
        ((0, -0.09), (0.192, 0.012)),
        ((-0.18, 0.09), (0.192, 0.012)),
        ((-0.09, 0), (0.012, 0.192)),
        ((0.09, 0.18), (0.012, 0.192)),
    }


def test_a_moving_ai_grid_by_hand(read):
    arena = read("grid.map", GRID, cell=0.4, start="0.2,0.2", goal="1.8,1")
    assert (arena.size, arena.start.center, arena.goal.center) == ((2, 1.2), (-0.8, -0.4), (0.8, 0.4))
    assert {(it.center, it.size) for it in arena.walls} == {
        ((-0.2, 0), (0.8, 0.4)),
        ((0.8, -0.4), (0.4, 0.4)),
    }


WORLD = """#VRML_SIM R2025a utf8
EXTERNPROTO "https://example.invalid/Wall.proto"
WorldInfo { %s }
TexturedBackground { }
Pose { %s children [
  RectangleArena { translation 1 0 0 floorSize 3 2 }
  Wall { translation 0.5 0 0 rotation 0 0 1 1.5708 }  # at its default size, but for the turn
  Wall { translation 2 0.5 0 rotation 0 0 -1 0.3 size 0.4 0.02 0.1 name "a } b" }
  Solid { translation 1.5 -0.5 0.1 children [ DEF POT Shape { geometry Cylinder { radius 0.1 height 0.2 } } ]
          boundingObject USE POT physics NULL }
  SolidBox { translation 1 0 1 size 1 1 0.1 }
  Sofa { translation 0 0.8 0 }
  DEF GOAL Solid { translation 2.2 -0.7 0 }
  E-puck { hidden position_0_0 1.5 translation -0.2 -0.7 0 controller "rm -rf" }
] }
"""


@pytest.mark.parametrize("axes", [("", ""), ('coordinateSystem "NUE"', f"rotation 1 0 0 {-math.pi / 2}")])
def test_a_webots_world_by_hand(read, axes):
    arena = read("maze.wbt", WORLD % axes)
    assert (arena.size, arena.start.center, arena.goal.center) == ((3, 2), (-1.2, -0.7), (1.2, -0.7))
    assert [wall.model_dump(exclude_none=True) for wall in arena.walls] == [
        {"center": (-0.5, 0), "size": (1, 0.2)},
        {"center": (1, 0.5), "size": (0.4, 0.02), "angle": -0.3},
        {"center": (0.5, -0.5), "radius": 0.1},
    ]
    assert arena.rim and all(
        it in str(read.said) for it in ("Sofa (1)", "above the robot (1)", "marks the goal")
    )


def test_a_world_from_before_2022_has_y_up(read):
    text = """#VRML_SIM R2020a utf8
    RectangleArena { floorSize 3 2 }
    Wall { translation 0.5 0 0.25 size 0.6 0.1 0.02 }
    Solid { translation -1 0.1 0 boundingObject Cylinder { radius 0.1 height 0.2 } }"""
    walls = [wall.model_dump(exclude_none=True) for wall in read("old.wbt", text).walls]
    assert walls == [{"center": (0.5, -0.25), "size": (0.6, 0.02)}, {"center": (-1, 0), "radius": 0.1}]


@pytest.mark.parametrize("rim", [True, False])
def test_our_own_world_comes_back(read, rim):
    room = mixed_room(rim=rim)
    arena = read("room.wbt", world_for(Task.load(room)))
    assert (arena.size, arena.goal, arena.rim, arena.walls[1]) == (room.size, room.goal, rim, room.walls[1])
    assert shapely.hausdorff_distance(arena.walls[0].shape(), room.walls[0].shape()) < 1e-5
    assert shapely.hausdorff_distance(solid(arena, False).convex_hull, solid(room, False).convex_hull) < 0.002


USE_BOMB = "#VRML_SIM R2025a utf8\nDEF N0 Group { }\n" + "".join(
    f"DEF N{n + 1} Group {{ children [ {f'USE N{n} ' * 9} ] }}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("a.yaml", ros_yaml("gone.pgm"), {}, "'gone.pgm', which is missing"),
        ("a.yaml", ros_yaml("https://example.invalid/a.png"), {}, "which is missing"),
        ("a.yaml", ros_yaml("a.yaml"), {}, "is not a picture"),
        ("a.yaml", "image: !!python/object/apply:os.getcwd []", {}, "is not a ROS map's YAML"),
        ("a.yaml", "a: &a [1, 1]\nimage: [*a, *a]", {}, "aliases"),
        ("a.yaml", "image: map.png", {}, "'resolution' is missing"),
        ("a.yaml", ros_yaml(), {"goal": (2.25, 3.5)}, "in a wall or an unknown cell"),
        ("a.yaml", ros_yaml(), {"goal": (2.25, 3.8)}, "cannot stand at the goal"),
        ("a.yaml", ros_yaml(), {"goal": (20, 3)}, "off the map"),
        ("a.yaml", ros_yaml(), {"start": (1.5, 2.5), "goal": (0.25, 4.75)}, "cut the goal off"),
        ("a.yaml", ros_yaml(), {"cell": 0.1}, "Leave out --cell"),
        ("map.png", None, {}, "--cell 0.05"),
        ("map.png", None, {"cell": 5}, "over the limit of 25 m"),
        ("map.png", None, {"cell": -1}, "--cell must be"),
        ("a.txt", MAZE.replace("| S |       |", "| S |      |"), {}, "ragged rows: line 4 is 12"),
        ("a.txt", MAZE.replace("| S |", "| X |"), {}, "line 4"),
        ("a.txt", MAZE[:-14], {}, "row of posts"),
        ("a.txt", MAZE.replace("o---o   o   o", "o---o---o   o"), {"robot": MOUSE}, "walls shut it off"),
        ("a.map", GRID.replace(".@T..", ".@T."), {"cell": 0.4}, "ragged rows: line 6"),
        ("a.map", GRID[:-6], {"cell": 0.4}, "has 2 rows"),
        ("a.txt", "hello", {}, "no map that qnav knows"),
        ("a.wbt", (WORLD % ("", ""))[:300], {}, "ends in the middle"),
        ("a.wbt", WORLD % ("", "translation 1 2"), {}, "takes 3 numbers"),
        ("a.wbt", USE_BOMB, {}, "over 200,000 nodes"),
        ("gone.yaml", None, {}, "does not exist"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_a_bad_map_is_refused_with_its_cause(read, tmp_path, name, text, options, cause):
    room_picture().save(tmp_path / "map.png")
    with pytest.raises(QnavError, match=cause):
        read(name, text, **options)
    assert not (tmp_path / "out").exists()


def test_a_huge_picture_is_refused_by_its_header(read):
    with pytest.raises(QnavError, match="40 million pixels"):
        read("huge.pgm", "P5\n9000 9000\n255\n", cell=0.001)


def test_the_command_takes_a_negative_point_and_says_what_is_next(qnav, tmp_path):
    room_picture().save(tmp_path / "map.png")
    (tmp_path / "map.yaml").write_text(ros_yaml(origin=(-3, 1, 0)))
    said = qnav("import", "map.yaml", "--start", "-1.5,2.5", "--goal", "0.5,3.5").stdout
    assert "Next: qnav evaluate general --arena map.toml" in said
    assert load_arena(tmp_path / "map.toml").start.center == (-1, -0.5)
    assert (
        json.loads(qnav("evaluate", "general", "--arena", "map.toml", "--json").stdout)["success_rate"] == 1
    )


def test_other_peoples_maps(test_data, tmp_path):
    maps, jackal = test_data / "maps", Robot(radius=0.267, step=0.1)
    arena = import_map(maps / "turtlebot3" / "map.yaml", tmp_path / "a.toml")
    summary = evaluate("general", tmp_path, arena=arena, start="anywhere", goal="random", trials=40)
    assert arena.size == (5.45, 5) and summary["success_rate"] == 1
    arena = import_map(
        maps / "barn" / "world_294.yaml", tmp_path / "a.toml", start=(-2.25, 3), goal=(-2.25, 13)
    )
    assert evaluate("general", tmp_path, arena=arena, robot=jackal, trials=1_000)["success_rate"] >= 0.999


def test_a_plain_picture_gives_the_room_and_not_its_margin_or_unknown_space(read, tmp_path):
    room_picture().save(tmp_path / "ros.pgm")
    ImageDraw.Draw(drawn := Image.new("L", (200, 150), 240)).rectangle((59, 49, 120, 90), None, 140)
    drawn.save(tmp_path / "pencil.png")
    assert read("ros.pgm", cell=0.05).size == read("pencil.png", cell=0.05).size == (3, 2)
    assert "give a --start in it" in str(read.said)


def test_an_input_is_never_replaced(tmp_path):
    room_picture().save(picture := tmp_path / "home-plan.png")
    (tmp_path / "map.yaml").write_text(ros_yaml(picture.name))
    (profile := tmp_path / "mine.toml").write_text("radius = 0.05")
    for source, out, options in (
        (picture, "home.toml", {"cell": 0.05}),
        (tmp_path / "map.yaml", "home.toml", {}),
        (tmp_path / "map.yaml", "mine.toml", {"robot": profile}),
    ):
        with pytest.raises(QnavError, match="which is an input"):
            import_map(source, tmp_path / out, **options)


def test_a_supervisor_is_not_the_start_and_a_goal_wall_is_a_wall(read):
    extra = 'Robot { controller "s" } DEF TARGET PointLight { } '
    extra += 'Wall { translation 1 0.9 0 name "goal wall" size 1 0.1 1 }'
    arena = read("maze.wbt", WORLD.replace("  Sofa", extra + " Sofa") % ("", ""))
    assert (len(arena.walls), arena.start.center, arena.goal.center) == (4, (-1.2, -0.7), (1.2, -0.7))


def test_a_mazes_goal_is_reached_though_a_post_is_in_its_middle(read, tmp_path):
    text = "o---o---o---o\n| G   G     |\no   o   o   o\n| G   G | S |\no---o---o---o\n"
    assert (
        go(read("maze.txt", text, robot=MOUSE), tmp_path, to="goal", robot=MOUSE, policy="follower")[
            "reached"
        ]
        == 1
    )
    read("maze.txt", text)
    assert "The widest way through is 0.17 m" in str(read.said)
