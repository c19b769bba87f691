"""Deploys on virtual robots in the home room, and prints a Markdown row for each scenario."""

import math
import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import cv2
import shapely
import typer
from shapely import affinity

from qnav import QnavError, api
from qnav.common.events import Event, Notice
from qnav.planning.grid_planner import GridPlanner
from qnav.runs.hardware_session import VirtualRoomOpened
from qnav.runs.trials import StepTaken
from qnav.task.arena import Arena, load_arena
from qnav.task.robot import load_robot
from qnav.task.rules import NO_ACTION
from qnav.task.shapes import Point
from qnav.virtual.scene import Scene
from qnav.virtual.things import Thing
from qnav.vision.rig import Layout
from qnav.vision.survey import calibrate_arena

KIT = load_robot("kit")
START, GOAL = (-0.75, -0.5), (0.75, 0.5)
FLOOR = Arena.parse(
    {
        "name": "floor",
        "size": [2.0, 1.5],
        "rim": False,
        "start": {"center": START, "size": [0.1, 0.1]},
        "goal": {"center": GOAL, "radius": 0.1},
    },
    "The floor",
)
COLOURS = (
    (0.1, 0.25, 0.5),
    (0.8, 0.8, 0.8),
    (0.03, 0.03, 0.03),
    (0.5, 0.2, 0.05),
    (0.08, 0.08, 0.55),
    (0.15, 0.4, 0.1),
)
SHAPES = (
    shapely.box(-0.12, -0.08, 0.12, 0.08),
    shapely.Point(0, 0).buffer(0.08),
    shapely.box(-0.2, -0.01, 0.2, 0.01),
    shapely.box(-0.06, -0.06, 0.06, 0.06),
    shapely.box(-0.12, -0.12, 0.12, 0.12) - shapely.box(-0.09, -0.09, 0.2, 0.2),
    shapely.Point(0, 0).buffer(0.04),
)


def open_floor(things: Sequence[Thing], room: float) -> shapely.Geometry:
    """Where the robot's centre has this much room round the body."""
    grown = KIT.radius + room
    return shapely.box(*FLOOR.boundary.bounds).buffer(-grown) - shapely.union_all(
        [it.footprint for it in things]
    ).buffer(grown)


def has_way(things: Sequence[Thing], start: Point, goal: Point, room: float, slack: float = 0.0) -> bool:
    parts = shapely.get_parts(open_floor(things, room))
    return any(
        part.dwithin(shapely.Point(start), slack) and part.intersects(shapely.Point(goal)) for part in parts
    )


def clutter(seed: int) -> list[Thing]:
    """Six things that block the straight line. They leave a way 0.38 m wide, and room to calibrate."""
    chance = random.Random(f"clutter {seed}")
    while True:
        things = []
        for shape, colour in zip(SHAPES, chance.sample(COLOURS, len(COLOURS)), strict=True):
            turned = affinity.rotate(shape, chance.uniform(0, 360))
            placed = affinity.translate(turned, chance.uniform(-0.8, 0.8), chance.uniform(-0.55, 0.55))
            things.append(Thing(placed, chance.uniform(0.03, 0.26), colour))
        in_the_way = any(it.footprint.intersects(shapely.LineString([START, GOAL])) for it in things)
        is_usable = has_way(things, START, GOAL, 0.08) and has_way(things, START, START, 0.13)
        if in_the_way and is_usable and not open_floor(things, 0.21).is_empty:
            return things


def camera_map(folder: Path, seed: int, things: Sequence[Thing]) -> dict[str, Any]:
    """As a user makes it: calibrate over the bare floor, put the things down, and map them."""
    layout = Layout.for_arena(FLOOR, corner_height=0.0)
    scene = Scene(FLOOR, KIT.radius, seed, layout, home=True)
    pictures = [scene.picture(None) for _ in range(5)]
    calibrate_arena(pictures, scene.calibrated_lens().lens, layout).rig.write(folder / "rig.json")
    scene.place(*things)
    scene.light_at(1_000.0)
    for name, picture in ("empty.png", pictures[0]), ("room.png", scene.picture(None)):
        cv2.imwrite(str(folder / name), picture)
    options: dict[str, Any] = {"rig": folder / "rig.json", "robot": "kit"}
    api.map(
        folder / "room.png",
        folder / "map.toml",
        empty=folder / "empty.png",
        start=START,
        goal=GOAL,
        **options,
    )
    return options | {"arena": folder / "map.toml", "actual": FLOOR}


class Person:
    """Listens to a run, and puts things on the floor."""

    def __init__(self, seed: int, things: Sequence[Thing], surprise: Thing | None, verbose: bool) -> None:
        self._chance, self._things, self._surprise = random.Random(f"person {seed}"), things, surprise
        self._verbose, self._placed, self._due = verbose, False, 0
        self.planner: GridPlanner | None = None
        self.boxes = 0

    def __call__(self, event: Event) -> None:
        if isinstance(event, VirtualRoomOpened):
            self._world = event.world
            if self._things:
                self._world.place(*self._things)
                x, y = shapely.maximum_inscribed_circle(open_floor(self._things, 0)).coords[0]
                self._world.chassis.put(x, y, self._world.chassis.heading)
        elif isinstance(event, Notice):
            if "no safe way" in event.text:
                self._world.place(*self._things)
            if self._verbose:
                print(event.text)
        elif isinstance(event, StepTaken) and self._surprise:
            self._follow(event, self._surprise)

    def _follow(self, event: StepTaken, surprise: Thing) -> None:
        if not event.step.number:
            self._due, self._placed = self._chance.randint(2, 12), False
        if event.action == NO_ACTION and surprise.visible:
            self._world.place(*self._things)
        elif not self._placed and event.step.number >= self._due and (box := self._on_route(event, surprise)):
            self._world.place(*self._things, box)
            self._placed, self.boxes = True, self.boxes + 1

    def _on_route(self, event: StepTaken, surprise: Thing) -> Thing | None:
        """On the planned route, 0.25 to 0.6 m ahead. A visible one must leave some way to the goal."""
        assert self.planner
        x, y, heading = self._world.chassis.pose
        route = shapely.LineString([(x, y), *self.planner.route(self.planner.plan(event.goal), (x, y))[0]])
        place = route.interpolate(self._chance.uniform(0.25, 0.6))
        if not surprise.visible:  # towards the waypoint, since earlier contacts may have changed the route
            metres, way = self._chance.uniform(0.2, 0.35), heading + event.step.seen.readings.goal_heading
            place = shapely.Point(x + metres * math.cos(way), y + metres * math.sin(way))
        shape = affinity.rotate(surprise.footprint, self._chance.uniform(0, 90))
        box = surprise._replace(footprint=affinity.translate(shape, place.x, place.y))
        things = [*self._things, box]
        is_clear = box.footprint.distance(shapely.Point(x, y)) > KIT.radius + 0.03
        leaves_way = has_way(things, (x, y), GOAL, 0.07, 0.05) and has_way(things, START, GOAL, 0.07)
        return box if is_clear and (leaves_way or not surprise.visible) else None


def deploy(scenario: str, seed: int, trials: int, folder: Path, verbose: bool) -> dict[str, float]:
    table, options, person = scenario, dict[str, Any](), Person(seed, (), None, verbose)
    if scenario == "general":
        options = {"arena": "kit_room", "robot": "kit"}
    elif scenario in ("mapped", "box", "invisible"):
        box = Thing.box((0, 0), (0.1, 0.1))
        surprise = {"box": box, "invisible": box._replace(visible=False, echoes=False)}.get(scenario)
        table, things = "general", clutter(seed)
        options, person = camera_map(folder, seed, things), Person(seed, things, surprise, verbose)
        person.planner = GridPlanner(load_arena(options["arena"]), KIT, 0.03)
    run = api.deploy(
        table, folder / "run", virtual=True, seed=seed, trials=trials, on_event=person, **options
    )
    return dict(
        run["counts"],
        trials=trials,
        boxes=person.boxes,
        predicted=run["predicted"]["success_rate"] * trials,
        seconds=run["trial_seconds"] * run["trials"],
        margin_mm=1000 * run["margin"],
        **{key: run[key] for key in ("true_contacts", "other_collisions", "refusals", "unaided_successes")},
    )


def main(
    scenarios: Annotated[
        str, typer.Option(help="Shipped tables, or general, mapped, box and invisible.")
    ] = "kit_room,general,mapped,box,invisible,kit_room_sonar,obstacle12_sonar",
    first_seed: Annotated[int, typer.Option(help="Seeds under 100 are for development.")] = 100,
    robots: int = 10,
    trials: Annotated[int, typer.Option(help="For each robot.")] = 10,
    keep: Annotated[Path | None, typer.Option(help="A folder in which to keep the runs.")] = None,
    verbose: bool = False,
) -> None:
    print(
        "| Scenario | Successes | Without help | Predicted | Refusals | Contacts: true, logged | s | Boxes |"
    )
    print("|---" * 8 + "|")
    for scenario in scenarios.split(","):
        totals = Counter[str]()
        for seed in range(first_seed, first_seed + robots):
            with tempfile.TemporaryDirectory() as name:
                (folder := (keep or Path(name)) / f"{scenario}-{seed}").mkdir(parents=True)
                try:
                    run = deploy(scenario, seed, trials, folder, verbose)
                except QnavError as error:
                    print(f"All trials of {scenario} with seed {seed} count as failures: {error}")
                    run = {"trials": trials}
            totals.update(run)
            if keep:
                print(
                    scenario, seed, {key: round(value, 1) for key, value in run.items() if value}, flush=True
                )
        logged, count = totals["collision"] + totals["other_collisions"], totals["trials"]
        print(
            f"| {scenario} | {totals['success']} of {count} | {totals['unaided_successes']} | "
            f"{totals['predicted'] / count:.1%} | {totals['refusals']} | "
            f"{totals['true_contacts']}, {logged} | {totals['seconds'] / count:.1f} | {totals['boxes']} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
