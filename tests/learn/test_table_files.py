import hashlib
import io
import json
import pickle

import numpy as np
import pytest

from qnav import QLearningAgent, QnavError
from qnav.common.shipped import locate
from qnav.learn.table import Table
from qnav.task.state import Bins

GOOD = locate("table", "obstacle12")


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_pair(folder, data=None, **changes):
    """A table whose .json has the right sha256, unless `changes` says otherwise."""
    data = GOOD.read_bytes() if data is None else data
    companion = json.loads(GOOD.with_suffix(".json").read_text()) | {
        "sha256": hashlib.sha256(data).hexdigest()
    }
    (folder / "t.npy").write_bytes(data)
    (folder / "t.json").write_text(json.dumps(companion | changes))
    return folder / "t.npy"


def with_value(value):
    values = np.zeros((648, 4))
    values[17, 2] = value
    return npy(values)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (npy(np.zeros((4, 648))), r"shape \(4, 648\)"),
        (npy(np.zeros((648, 4))).replace(b"(648, 4), }" + b" " * 9, b"(648000000000, 4), }"), "shape"),
        (npy(np.zeros((648, 4), complex)), "not real numbers"),
        (with_value(np.nan), "NaN.*state 17"),
        (with_value(-np.inf), "infinite"),
        (npy(np.zeros((648, 4), object)), "pickled"),
        (pickle.dumps(np.zeros((648, 4))), "pickled"),
        *((GOOD.read_bytes()[:length], "cut short") for length in (0, 4, 9, 60, 5_000, -1)),
        (b"0.1,0.2,0.3,0.4\n", "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array_is_refused_by_its_cause(tmp_path, data, message):
    with pytest.raises(QnavError, match=message):
        Table.load(write_pair(tmp_path, data))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sha256": hashlib.sha256(b"another table").hexdigest()}, "does not belong"),
        ({"format": 2}, "upgrade qnav"),
        ({"values": "logits"}, "'q' or 'preferences'"),
        ({"keep_turning": "no"}, "keep_turning"),
        ({"bins": {"goal_distance": [0.1, 0.2]}}, "goal_heading.* missing"),
        ({"bins": Bins().model_dump() | {"left_distance": [0.3, 0.1]}}, "2 edges in rising order"),
        ({"bins": Bins().model_dump() | {"goal_heading": [0.0]}}, "7 edges"),
    ],
)
def test_a_bad_companion_is_refused_by_its_cause(tmp_path, changes, message):
    with pytest.raises(QnavError, match=message):
        Table.load(write_pair(tmp_path, **changes))


@pytest.mark.parametrize("text", ["", '{"format": 1', "[]"])
def test_a_damaged_companion(tmp_path, text):
    write_pair(tmp_path).with_suffix(".json").write_text(text)
    with pytest.raises(QnavError, match=r"t\.json"):
        Table.load(tmp_path / "t.npy")


def test_other_float_layouts_load(tmp_path):
    values = np.random.default_rng(0).random((648, 4)).astype(">f4", order="F")
    agent = QLearningAgent().load(write_pair(tmp_path, npy(values), keep_turning=False))
    assert [agent.act(state, deterministic=True) for state in range(648)] == values.argmax(axis=1).tolist()


def test_a_lone_array_needs_classic_bins(tmp_path):
    with pytest.raises(QnavError, match="Leave out --bins classic"):
        Table.load(write_pair(tmp_path), "classic")
    (tmp_path / "t.json").unlink()
    with pytest.raises(QnavError, match="--bins classic"):
        Table.load(tmp_path / "t.npy")
    table = Table.load(tmp_path / "t.npy", "classic")
    assert (table.bins.front_distance, table.keep_turning) == ((0.15, 0.30), False)


def test_saving_a_loaded_table_loses_nothing(tmp_path):
    path = QLearningAgent().load(GOOD).save(tmp_path / "new" / "copy.v2")
    assert path.read_bytes() == GOOD.read_bytes()
    assert json.loads((tmp_path / "new" / "copy.v2.json").read_text()) == json.loads(
        GOOD.with_suffix(".json").read_text()
    )


def test_saving_keeps_the_earlier_pair_unless_told(tmp_path):
    QLearningAgent().load(GOOD).save(tmp_path / "t.npy")
    QLearningAgent().save(tmp_path / "t.npy")
    QLearningAgent().save(tmp_path / "t.npy", overwrite=True)
    assert not Table.load(tmp_path / "t.npy").values.any()
    assert Table.load(tmp_path / "earlier-1" / "t.npy").kind == "preferences"
    assert not (tmp_path / "earlier-2").exists()
