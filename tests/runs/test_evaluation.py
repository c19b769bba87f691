import csv
import json
import re

import numpy as np
import pytest
from scenes import arena_with
from scipy import stats

from qnav import QLearningAgent, QnavError
from qnav.api import evaluate, train
from qnav.common.events import Notice, Progress, WorkStarted
from qnav.reports.trial_text import percent
from qnav.runs.trials import TrialsEnded


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_summary_follows_from_the_log(tmp_path):
    # A table in an arena that is not its own gives every ending.
    summary = evaluate("obstacle12", tmp_path, arena="obstacle_hard", trials=25_000, start="anywhere")
    log = read_csv(tmp_path / "eval_log.csv")
    won = [row for row in log if row["outcome"] == "success"]
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert [(row["trial"], row["seed"], row["round"]) for row in log] == [
        (str(n), str(n % 5), str(n // 5)) for n in range(25_000)
    ]
    for outcome in "success", "collision", "timeout":
        assert 0 < summary[f"{outcome}_rate"] == sum(row["outcome"] == outcome for row in log) / 25_000
    assert 0 < summary["loop_rate"] == np.mean([int(row["loop"]) for row in log]) <= summary["timeout_rate"]
    assert all(row["path_efficiency"] == "" for row in log if row["success"] == "0")
    assert max(float(row["path_efficiency"]) for row in won) <= 1
    for key, column, rows in (
        ("mean_steps", "steps", won),
        ("path_efficiency", "path_efficiency", won),
        ("near_misses", "near_misses", log),
        ("oscillations", "oscillations", log),
    ):
        values = [float(row[column]) for row in rows]
        assert summary[key] == pytest.approx(np.mean(values), abs=1e-5)
        assert summary[f"{key}_interval"] == pytest.approx(
            tuple(stats.ttest_1samp(values, 0).confidence_interval()), abs=1e-5
        )

    traces = read_csv(tmp_path / "traces.csv")
    ends = {int(row["trial"]): row for row in traces}
    assert len(ends) == 150 and list(ends)[:100] == list(range(100))
    for number, end in ends.items():
        assert (end["step"], end["action"]) == (log[number]["steps"], "")
        assert float(end["x"]) == pytest.approx(float(log[number]["end_x"]), abs=1e-5)
        assert number < 100 or log[number]["success"] == "0"
    assert (tmp_path / "report.html").stat().st_size < 1_500_000


def test_a_longer_run_begins_with_the_shorter_on_any_number_of_cores(tmp_path):
    for name, trials, jobs in ("short", 30, None), ("one", 50_000, 1), ("three", 50_000, 3):
        evaluate("obstacle12", tmp_path / name, trials=trials, jobs=jobs)
    short, one, three = ((tmp_path / name / "eval_log.csv").read_text() for name in ("short", "one", "three"))
    assert one == three and one.startswith(short) and short.count("\n") == 31


def test_no_success_and_a_single_trial(tmp_path):
    agent = QLearningAgent(arena="obstacle12")
    agent.q_table[:, 2] = 1
    summary = evaluate(agent.save(tmp_path / "spin.npy"), tmp_path, trials=1)
    assert (summary["timeout_rate"], summary["loop_rate"]) == (1, 1)
    assert summary["mean_steps"] is summary["path_efficiency"] is summary["near_misses_interval"] is None


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    evaluate("no_obstacle", tmp_path, arena=arena_with(name="<script>$\\frac{{7*7}}$"))
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;$\\frac{{7*7}}$" in page
    assert re.findall(r'(?:src|href)="(.{22})', page) == ["data:image/png;base64,"] * 2


def test_stopping_reports_the_trials_done(tmp_path):
    events = []

    def stop_at_the_first_trials(event):
        events.append(event)
        if isinstance(event, TrialsEnded):
            events[0].stop.set()

    summary = evaluate("obstacle12", tmp_path, trials=1_000_000, on_event=stop_at_the_first_trials)
    assert [type(event) for event in events[:4]] == [WorkStarted, TrialsEnded, Progress, Notice]
    assert events[2].share == len(events[1].rows) / 1_000_000 and "stopped early" in events[3].text
    assert (
        summary["interrupted"] and len(read_csv(tmp_path / "eval_log.csv")) == summary["trials"] < 1_000_000
    )


@pytest.mark.parametrize(
    "options", [{"trials": 0}, {"trials": 10**9}, {"conditions": "wet"}, {"start": "there"}, {"jobs": 0}]
)
def test_bad_options(tmp_path, options):
    with pytest.raises(QnavError, match=f"(?i){next(iter(options))}"):
        evaluate("obstacle12", tmp_path / "out", **options)
    assert not (tmp_path / "out" / "summary.json").exists()


def test_one_failure_is_never_rounded_away():
    assert [percent(1 - 1 / trials, trials) for trials in (30, 10_000, 1_000_000)] == [
        "96.7%",
        "99.99%",
        "99.9999%",
    ]


def test_the_api_guesses_no_arena(tmp_path):
    with pytest.raises(QnavError, match="Give the arena too"):
        evaluate(QLearningAgent().save(tmp_path / "bare.npy"), tmp_path)


def test_numpy_counts_are_taken_and_the_results_name_their_table(tmp_path):
    train("no_obstacle", tmp_path, recipe="plain", episodes=np.int64(50), seed=np.int64(3))
    saved = json.loads((tmp_path / "qlearning_qtable.json").read_text())
    summary = evaluate(tmp_path / "qlearning_qtable.npy", tmp_path, trials=np.int64(4))
    assert (saved["seed"], summary["trials"], summary["table_sha256"]) == (3, 4, saved["sha256"])
    assert saved["sha256"][:8] in (tmp_path / "report.html").read_text()
    with pytest.raises(QnavError, match="Trials must be a whole number"):
        evaluate("obstacle12", tmp_path, trials=2.5)


def test_intervals_end_at_what_is_possible(tmp_path):
    efficiencies, near_misses = [], []
    for trials in 2, 3:
        short = evaluate("no_obstacle", tmp_path, trials=trials, start="anywhere")
        lost = evaluate("obstacle12", tmp_path, arena="obstacle_hard", trials=trials, start="anywhere")
        efficiencies += short["path_efficiency_interval"]
        near_misses += lost["near_misses_interval"]
        assert 1 <= short["mean_steps_interval"][0] <= short["mean_steps_interval"][1] <= 150
    assert (max(efficiencies), min(near_misses), max(near_misses)) == (1, 0, 150)


def test_an_agent_is_evaluated_as_it_is_now(tmp_path):
    agent = QLearningAgent().load("obstacle12")
    assert evaluate(agent, tmp_path)["mean_steps"] == evaluate("obstacle12", tmp_path)["mean_steps"]
    agent.q_table[:, 2] = 99
    summary = evaluate(agent, tmp_path)
    assert (summary["success_rate"], summary["table"], summary["table_sha256"]) == (0, "QLearningAgent", None)


@pytest.mark.parametrize(
    "call",
    [
        lambda out: evaluate(np.zeros((648, 4)), out),
        lambda out: evaluate("obstacle12", None),
        lambda out: evaluate("obstacle12", out, arena={"size": [1, 1]}),
        lambda out: train("obstacle12", out, robot=0.07),
        lambda out: train("obstacle12", out, effort="2"),
        lambda out: QLearningAgent(alpha="0.1"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(tmp_path, call):
    with pytest.raises(QnavError, match=r"a name or a path, not this|must be a finite number"):
        call(tmp_path)
