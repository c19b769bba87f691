"""The lander: its physics, what it learns, its saved table and its window."""

import hashlib
import json

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from qnav import QnavError
from qnav.classics import load
from qnav.classics.lander import LanderPolicy, load_lander_policy, score
from qnav.reports import lander as lander_pictures
from qnav.sim import lander
from qnav.sim.lander import COAST, THRUST, Craft, tick


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lander")
    return load("lander").train(seed=11, out=folder), folder


def test_a_tick_by_hand():
    assert tick(Craft(10.0, 2.0, 50.0), COAST) == pytest.approx((12.1, 2.1, 50))
    assert tick(Craft(10.0, 2.0, 50.0), THRUST) == pytest.approx((11.6, 1.6, 49.9))
    craft = Craft()
    for _ in range(1_001):
        craft = tick(craft, THRUST)
    assert craft[1:] == pytest.approx((-400 + 0.1, 0), abs=1e-6)  # the last found the tank empty


@pytest.mark.parametrize(
    ("y", "velocity", "reward"), [(519.9, 9.0, 0), (520.0, 2.99, 100), (520.0, 3.0, -100)]
)
def test_landing(y, velocity, reward):
    assert lander.reward_at(Craft(y, velocity)) == reward


def test_values_out_of_range_fall_in_the_end_bins():
    bins = load("lander", recipe="published").bins
    assert lander.lander_state(bins, Craft(-1e6, -400.0, 0.0)) == 0
    assert lander.lander_state(bins, Craft(1e3, 400.0, 100.0)) == bins.states - 1 == 39_999


def test_random_starts_fill_the_box_but_for_the_hopeless_corner():
    # From 10, the 18th thrust is the first to give less than 3, and the 17 before it cover 108.8.
    assert lander.recoverable(np.array([[411.1, 10], [411.3, 10], [450, -3]])).tolist() == [True, False, True]
    starts = lander.random_starts(np.random.default_rng(0), 20_000)
    assert len(starts) == 20_000 and not ((starts[:, 0] > 420) & (starts[:, 1] > 9.8)).any()
    assert [*starts.min(axis=0), *starts.max(axis=0)] == pytest.approx([0, -3, 450, 10], abs=0.2)


def test_the_default_lands_from_every_recoverable_start(trained):
    result, folder = trained
    assert result.summary["success_rate"] == result.summary["success_rate_random"] == 1
    assert result.summary["published"]["success_rate_random"] < 0.9
    starts = np.mgrid[0:450:301j, -3:10:301j].reshape(2, -1).T.copy()
    policy = load_lander_policy(folder / "lander_qtable.npy")
    assert (policy.q == result.q).all()
    assert ((policy.final_rewards(starts, 1_000) > 0) == lander.recoverable(starts)).all()


@pytest.mark.parametrize(("action", "key"), [(COAST, "crash_rate_random"), (THRUST, "timeout_rate_random")])
def test_a_poor_pilot_scores_nothing(action, key):
    bins = load("lander").bins
    summary = score(LanderPolicy(bins, np.eye(2)[[action] * bins.states]), 1_000, 0).summary
    assert summary["success_rate"] == 0 and summary[key] > 0.99


def test_the_animation_shows_the_craft_coming_down(trained):
    with Image.open(trained[1] / "lander_flight.gif") as film:
        tops = []
        for frame in 0, film.n_frames // 2, film.n_frames - 1:
            film.seek(frame)
            tops.append(np.nonzero(np.array(film.convert("L"))[:, :150] > 220)[0].min())
    assert tops[0] < 20 < tops[1] < 340 < tops[2]


@pytest.mark.parametrize(
    ("array", "changes", "cause"),
    [
        (None, {"format": 2}, "reads format 1, not 2"),
        (None, {"problem": "gridworld"}, "not a table of the lander"),
        (None, {"sha256": "0"}, "sha256 does not match"),
        (None, {"bins": {}}, "is missing"),
        (np.zeros((3, 2)), {}, "two numbers for each bin"),
        (np.full((195, 2), np.nan), {}, "two numbers for each bin"),
        (np.array([{}]), {}, "pickled"),
    ],
)
def test_a_bad_table_is_refused(trained, tmp_path, array, changes, cause):
    path = tmp_path / "table.npy"
    np.save(path, trained[0].q if array is None else array)
    with pytest.raises(QnavError, match=r"no table\.json beside it"):
        load_lander_policy(path)
    companion = json.loads((trained[1] / "lander_qtable.json").read_text())
    companion["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    path.with_suffix(".json").write_text(json.dumps(companion | changes))
    with pytest.raises(QnavError, match=cause):
        load_lander_policy(path)


class ScriptedWindow:
    """Gives one list of pressed keys at each frame, and then quits. Space is held until "release"."""

    closed = False

    def __init__(self, script):
        self.figure, self._script = FigureCanvasAgg(Figure(dpi=20)).figure, iter(script)
        self.held = set()

    def keys(self):
        keys = next(self._script, ["q"])
        self.held |= {" "} & set(keys)
        if "release" in keys:
            self.held.clear()
        return keys

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


def flights(monkeypatch, script, policy=None):
    monkeypatch.setattr(lander_pictures, "Window", lambda *_: ScriptedWindow(script))
    monkeypatch.setattr(lander, "TICKS_PER_SECOND", 1e9)
    return list(lander_pictures.fly(policy and policy.action, 1_000))


def test_flying_by_keyboard(monkeypatch):
    waits, falls = [[]] * 5, [[" ", "release"], *[[]] * 105]
    brakes = [["up"], ["up"], [" "], [], ["release"], *[[]] * 125]
    (fallen, ticks), (braked, _) = flights(monkeypatch, [*waits, *falls, ["r"], *brakes])
    assert (ticks, fallen.velocity, fallen.fuel) == (102, pytest.approx(10.2), 100)
    assert braked.fuel == pytest.approx(99.7)


def test_watching_shows_the_flight_that_was_scored(monkeypatch, trained):
    policy = load_lander_policy(trained[1] / "lander_qtable.npy")
    flight = policy.flight(1_000)
    assert flights(monkeypatch, [[]] * len(flight), policy) == [(flight[-1], len(flight) - 1)]
