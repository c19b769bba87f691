"""The gridworld, GardenPath, users' grids, and the two reward audits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qnav import QnavError
from qnav.classics import Grid, GridProblem, load
from qnav.learn.audit import audit_robot

ROUND_THE_GARDEN = [(1, 1), (2, 1), (3, 1), (3, 2), (3, 3)]


@pytest.fixture
def grid_file(tmp_path):
    def write(text):
        (tmp_path / "mine.toml").write_bytes(text.encode())
        return tmp_path / "mine.toml"

    return write


def audit(*rows, **keys):
    return GridProblem(Grid(name="test", map=rows, **keys)).audit().summary


@pytest.mark.parametrize(
    ("name", "reward", "value"),
    [
        ("gridworld", None, 42.6127),
        ("gardenpath", "outcome", 17.1475),
        ("gardenpath", "feedback", 147.2385),
        ("gardenpath", "shaped", 21.1475),
    ],
)
def test_optimal_values(name, reward, value):
    assert load(name, reward=reward).solution.start_value == pytest.approx(value, abs=5e-5)


def test_what_the_defaults_learn():
    grid = load("gridworld").train().summary
    assert (grid["steps"], grid["return"], grid["route"][-1]) == (8, 93, 24)
    for reward in "outcome", "shaped":
        garden = load("gardenpath", reward=reward).train().summary
        assert garden["reaches_goal"] and garden["lap_reward"] is None
        assert garden["route"] == garden["optimal_route"] == ROUND_THE_GARDEN
    praised = load("gardenpath", reward="feedback").train().summary
    assert (praised["reaches_goal"], praised["lap_reward"], praised["steps"]) == (False, 14, 30)
    assert praised["optimal_route"] == [*ROUND_THE_GARDEN[:4], (3, 1)]


@pytest.mark.parametrize("algo", ["qlearning", "sarsa"])
def test_moves_off_the_garden_are_never_valued(algo):
    problem = load("gardenpath", algo=algo, epsilon=1)
    q = problem.train().q
    assert np.isfinite(q[problem.model.reachable()]).sum() == 22
    assert np.isfinite(q[problem.grid.start]).tolist() == [True, False, False, True]


@settings(max_examples=20)
@given(st.lists(st.floats(-1e4, 1e4), min_size=25, max_size=25), st.sampled_from([0.5, 0.95, 0.999]))
def test_any_potential_keeps_the_optimal_actions_with_their_ties(phi, gamma):
    for name, start in ("gardenpath", 0), ("gridworld", 20):
        plain = load(name, gamma=gamma)
        shaped = load(name, gamma=gamma, potential=lambda cell: phi[5 * cell[0] + cell[1] - 6])
        assert shaped.optimal_actions == plain.optimal_actions
        assert shaped.solution.start_value == pytest.approx(plain.solution.start_value - phi[start], abs=1e-6)
    assert plain.optimal_actions[0] == {"D", "R"}


def test_the_verdict_tells_a_wrong_policy_from_the_optimal_one():
    problem = load("gridworld")
    blank = problem.judge(np.zeros((25, 4)), 0)
    assert (blank.summary["route"], blank.summary["return"], blank.summary["lap_reward"]) == (
        [0, 0],
        -100,
        -1,
    )
    assert blank.summary["learned_value"] == pytest.approx(-10) and "in 24 of 24 states" in blank.lines[-1]
    q = problem.solution.q.copy()
    assert problem.judge(q, 0).lines[-1] == "The learned policy is optimal in every state."
    q[4, 0] = 1_000
    assert problem.judge(q, 0).lines[-1].endswith("1 of 24 states: 4. That costs nothing from the start.")


def test_the_audit_of_the_garden():
    assert load("gardenpath").audit().summary == load("gardenpath", reward="shaped").audit().summary
    assert load("gardenpath", reward="shaped").audit().summary == {"passes": True}  # though its laps pay
    found = load("gardenpath", reward="feedback").audit().summary
    assert (found["passes"], found["lap_reward"], found["tied"]) == (False, 14, False)
    assert found["finishing_value"] == pytest.approx(10 + 9.5 + 9.025 + 20 * 0.95**3)
    assert load("gardenpath", reward="feedback", gamma=0.1).audit().summary["passes"]


def test_the_audit_finds_a_losing_loop_a_hole_a_tie_and_a_side_trap():
    dawdling = audit("S~G", gamma=0.5, cells={"~": -9, "G": 1})
    assert (dawdling["lap_reward"], dawdling["value"], dawdling["finishing_value"]) == (-1, -2, -8.5)
    falling = audit("HS...G", cells={"H": -1, "G": 1})
    assert (falling["route"], falling["lap_reward"], falling["passes"]) == ([(1, 2), (1, 1)], None, False)
    assert audit("S.G", step=0, cells={"G": 0})["tied"]
    aside = audit("GS....$", gamma=0.5, cells={"$": 8})
    assert not aside["passes"] and aside["route"][0] == (1, 6) and aside["lap_reward"] == 7
    assert audit("SG#$$", cells={"$": 99}) == {"passes": True}  # out of reach


def test_a_grid_file_means_what_it_says(grid_file):
    text = '\ufeffmap = """\r\n  . ~ G\r\n\r\n  S\t# H\r\n"""\r\nstep = -2\r\ngamma = 0.5\r\n'
    problem = load(grid_file(text + '[cells]\n"~" = -5\n"#" = -3\n[moves]\n"(2, 1)" = { down = 0.5 }'))
    start, above, mud = 3, 0, 1
    assert problem.model.outcomes(start, 0) == [(1, above, -2, False)]
    assert problem.model.outcomes(start, 3) == [(1, start, -3, False)]
    assert problem.model.outcomes(above, 1) == [(1, start, 0.5, False)]
    assert problem.model.outcomes(mud, 3) == [(1, 2, 100, True)]
    summary = problem.train().summary
    assert summary["learned_value"] == summary["optimal_value"] == pytest.approx(-2 - 2.5 + 25)


@pytest.mark.parametrize("step", [0, -1])
def test_a_long_maze_is_learned(step):
    rows = ["S" + "." * 19, *["#" * 19 + ".", "." * 20, "." + "#" * 19, "." * 20] * 3]
    summary = GridProblem(Grid(name="maze", map=[*rows[:-1], "." * 19 + "G"], step=step)).train().summary
    assert summary["reaches_goal"] and summary["steps"] == 7 * 19 + 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('map = ["S..", ".G"]', "line 2 has 2 cells"),
        ('map = "S.x.G"', "unknown symbol 'x'"),
        ('map = "S.."', "has 1 and 0"),
        ('map = ""', "has 0 and 0"),
        ('map = "S#G"', "shut the goal off"),
        ('map = "S#G"\nblocked = "absent"', "shut the goal off"),
        ("map = 3", "write it as text"),
        (f'map = "S{"." * 40_000}G"', "over the limit"),
        ('map = "SG"\nsteps = 1', "Did you mean 'step'"),
        ('map = "SG"\nstep = nan', "finite"),
        ('map = "SG"\n[cells]\nG = 1\ngamma = 0.5', "'gamma' is under \\[cells\\]"),
        ('map = "SG"\n[cells]\ng = 1', "no symbol of the map"),
        ('map = "SG"\n[moves]\n"0,0" = { R = 1 }', "is no cell"),
        ('map = "SG"\n[moves]\n"1,1" = { N = 1 }', "is no move"),
        ('map = "SG"\n[moves]\n"1,2" = { L = 1 }', "does not exist"),
        ('map = "SG"\n[moves]\n"1,1" = { R = 1, right = 2 }', "given twice"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_grid_file_is_told_its_fault(grid_file, text, cause):
    with pytest.raises(QnavError, match=cause):
        load(grid_file(text))


@pytest.mark.parametrize(
    ("rewards", "temptations"),
    [
        ({}, {}),
        ({"action": -0.05, "collision": 0}, {"crashing at once": -0.05}),
        ({"action": 0, "progress": 0, "back": 0, "turn": 0.02}, {"spinning": 2}),
        ({"action": 0, "progress": 0, "back": 0.0398}, {"going to and fro": 2}),
    ],
)
def test_the_audit_of_the_robot(rewards, temptations):
    found = audit_robot("obstacle_hard", **rewards)
    assert {name: value for name, value, *_ in found.temptations} == pytest.approx(temptations)
    assert found.passes == (not temptations)


def test_finishing_is_valued_along_the_shortest_way():
    (found,) = audit_robot("no_obstacle", progress=0, collision=2).temptations
    assert found.actions_left == 25  # 1.173 m in drives of 0.0475
    assert found.finishing_value == pytest.approx(0.99**24 - (1 - 0.99**25))
