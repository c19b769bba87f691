"""`qnav compare` on this computer and on a real Dask cluster."""

import csv
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest
from scenes import arena_with

from qnav import QnavError
from qnav.api import compare, evaluate
from qnav.runs.compare import run as comparison
from qnav.runs.compare import workers as cluster
from qnav.runs.compare.workers import LocalWorkers

FORMULA = '=HYPERLINK("x")<script>$\\oops$'
TIMED = ("latency_ms", "training_cpu_seconds")
# Small enough for every learner, DQN included, to train and be validated in a moment.
NEAR_GOAL = arena_with(name=FORMULA, start={"center": [0.2, 0.45], "size": [0.05, 0.05]}, max_steps=8)
QUICK = {"seeds": 2, "trials": 40, "episodes": 1_000}
COMMAND = [
    "compare",
    "no_obstacle",
    "--rows",
    "classic,sarsa",
    "--seeds",
    "4",
    "--trials",
    "40",
    "--out",
    "out",
]


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def untimed(folder):
    seeds = read_csv(folder / "comparison_seeds.csv")
    arrays = {path.relative_to(folder): path.read_bytes() for path in folder.glob("runs/*/*.npy")}
    return [{key: row[key] for key in row if key not in TIMED} for row in seeds], arrays


def kept_runs(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/run.json")}


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_report_follows_from_the_saved_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "DQN_MODULE", "not_installed")
    summary = compare(NEAR_GOAL, tmp_path, effort=0.001, jobs=1, **QUICK)
    rows, seeds = read_csv(tmp_path / "comparison.csv"), read_csv(tmp_path / "comparison_seeds.csv")
    assert summary == json.loads((tmp_path / "comparison.json").read_text())
    assert [(row["row"], row["seeds"]) for row in rows] == [
        ("classic", "2"),
        ("qlearning", "2"),
        ("sarsa", "2"),
        ("dqn", "0"),
        ("default", "2"),
    ]
    assert 'pip install ".[dqn]"' in rows[3]["note"] and rows[3]["success_rate"] == ""

    (table,) = tmp_path.glob("runs/*-sarsa-seed1-*/sarsa_qtable.npy")
    alone, (first, second) = evaluate(table, tmp_path / "alone", trials=40), seeds[4:6]
    for name in "success_rate", "mean_steps", "path_efficiency", "near_misses", "oscillations":
        assert float(second[name]) == pytest.approx(alone[name])
        assert float(rows[2][name]) == pytest.approx((float(first[name]) + alone[name]) / 2)
    assert (second["parameters"], second["bytes_on_disk"]) == ("2592", "20864")
    saved = json.loads(table.with_suffix(".json").read_text())
    # An episode here takes 1 to 8 actions, and 50 checks of 200 trials are not counted.
    assert 1_000 < int(second["training_actions"]) <= 8_000 < saved["steps"] - saved["validation"]["steps"]

    page = (tmp_path / "comparison.html").read_text()
    assert page.count("data:image/png") == 5 and "stable-baselines3" in page
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert {row["arena"] for row in rows + seeds} == {f"'{FORMULA}"}

    # Only what is damaged or new is run again.
    before = kept_runs(tmp_path)
    table.with_name("run.json").write_text('{"figures": ')
    namesake = NEAR_GOAL.model_copy(update={"max_steps": 9})
    again = compare([NEAR_GOAL, namesake, NEAR_GOAL], tmp_path, rows=["sarsa"], jobs=1, **QUICK)
    assert len(kept_runs(tmp_path).items() - before.items()) == 3
    assert [row["arena"] for row in again["rows"]] == [FORMULA, f"{FORMULA} (2)"]
    assert again["rows"][0]["mean_steps"] == summary["rows"][2]["mean_steps"]
    assert (tmp_path / "earlier-1" / "comparison.html").read_text() == page


def test_another_test_of_the_same_tables_trains_nothing(tmp_path):
    options = {"rows": "sarsa", "jobs": 1, **QUICK}
    (first,) = compare(NEAR_GOAL, tmp_path / "a", **options)["rows"]
    options |= {"trials": 60, "conditions": "rough"}
    (again,), (fresh,) = (compare(NEAR_GOAL, tmp_path / name, **options)["rows"] for name in "ab")
    assert first["training_cpu_seconds"] == again["training_cpu_seconds"] != fresh["training_cpu_seconds"]
    assert first["near_misses"] != again["near_misses"] == fresh["near_misses"]


def test_finished_runs_outlast_ctrl_c_and_a_kill(qnav, tmp_path):
    out = tmp_path / "out"
    for end in lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL):
        command = [sys.executable, "-m", "qnav", *COMMAND, "--jobs", "1"]
        with subprocess.Popen(
            command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            assert any(line.startswith("Run ") for line in process.stderr)
            workers = psutil.Process(process.pid).children()
            end(process.pid)
            complaints = process.stderr.read()  # ends only once every worker has
        assert workers and "Traceback" not in complaints
        if process.returncode != -signal.SIGKILL:
            assert process.returncode == 130 and complaints.endswith("again with --out out\n")
    before = kept_runs(out)
    assert 2 <= len(before) < 8 and not (out / "comparison.csv").exists()

    done = qnav(*COMMAND, "--jobs", 2)
    assert done.stderr.count("Run ") == 8 - len(before) and before.items() < kept_runs(out).items()
    assert (
        "95% interval" in done.stdout
        and done.stdout.count("SARSA ") == 3
        and "out/comparison.html" in done.stdout
    )


def test_a_local_worker_that_dies():
    with pytest.raises(QnavError, match="A worker was killed"):
        list(LocalWorkers(1).as_finished(os._exit, [1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "Seeds must be from 1 to 200"),
        ({"trials": 10**9}, "1,000,000"),
        ({"rows": ["ppo"]}, "Unknown row 'ppo'"),
        ({"rows": []}, "No rows"),
        ({"episodes": -1}, "Episodes must"),
        ({"conditions": "wet"}, "wet"),
        ({"jobs": 0}, "Jobs must"),
        ({"jobs": 2, "cluster": "tcp://127.0.0.1:1"}, "Leave out --jobs"),
        ({"arenas": ["no_obstacle", arena_with(max_steps=20)]}, "cannot reach the goal in time"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(QnavError, match=message):
        compare(out=tmp_path / "out", **{"arenas": "no_obstacle"} | options)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def make_cluster(tmp_path):
    distributed, made = pytest.importorskip("distributed"), []

    def make(workers, **options):
        on_loopback = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "scheduler_kwargs": {"dashboard": False},
        }
        made.append(
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=2,
                local_directory=tmp_path / "dask",
                **on_loopback,
                **options,
            )
        )
        return made[-1]

    yield make
    for each in made:
        each.close()


def test_a_cluster_that_loses_a_worker_gives_the_same_results(make_cluster, tmp_path):
    pytest.importorskip("stable_baselines3")
    dask, killed = make_cluster(2), []

    def kill_a_busy_worker():
        wait_until(lambda: kept_runs(tmp_path / "far"))
        while not killed:
            killed.extend(worker for worker in list(dask.scheduler.workers.values()) if worker.processing)
            time.sleep(0.01)
        (nanny,) = (nanny for nanny in dask.workers.values() if nanny.worker_address == killed[0].address)
        os.kill(nanny.pid, signal.SIGKILL)

    killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
    killer.start()
    options = {**QUICK, "rows": ["qlearning", "dqn"]}
    compare(NEAR_GOAL, tmp_path / "far", cluster=dask.scheduler_address, **options)
    assert killed and killed[0].address not in dask.scheduler.workers
    compare(NEAR_GOAL, tmp_path / "near", jobs=1, **options)
    seeds, arrays = untimed(tmp_path / "far")
    assert (seeds, arrays) == untimed(tmp_path / "near") and len(set(arrays.values())) == 4
    assert seeds[-1]["parameters"] == "150020"


def test_workers_that_lack_something_and_a_scheduler_that_goes(make_cluster, tmp_path):
    from distributed import Client

    def hide(module):
        import sys

        sys.modules[module] = None

    dask = make_cluster(1)
    address = dask.scheduler_address
    with Client(address, set_as_default=False) as client, cluster.cluster_workers(address) as workers:
        with pytest.raises(QnavError, match="No Dask scheduler answers"):
            compare(NEAR_GOAL, tmp_path, cluster=dask.workers[0].worker_address)
        client.run(hide, "stable_baselines3")
        with pytest.raises(QnavError, match=r"needs stable-baselines3 on the worker tcp://127.0.0.1"):
            compare(NEAR_GOAL, tmp_path, rows=["dqn"], cluster=address)
        with pytest.raises(QnavError, match="failed on the cluster: ValueError"):
            list(workers.as_finished(int, ["one"]))
        client.run(hide, "qnav")
        with pytest.raises(QnavError, match="has no qnav"):
            compare(NEAR_GOAL, tmp_path, cluster=address)
        client.close()

        finished = workers.as_finished(abs, [-1, -2, -3])
        assert next(finished) == (-1, 1)
        dask.close()
        with pytest.raises(QnavError, match="has gone"):
            list(finished)


def test_a_cluster_without_workers(make_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_SECONDS", 0.1)
    with pytest.raises(QnavError, match="no workers"):
        compare("no_obstacle", tmp_path, cluster=make_cluster(0).scheduler_address)


@pytest.mark.parametrize("kind", ["dead", "silent", "web server", "nonsense", "empty"])
def test_an_address_with_no_scheduler(kind, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)

    def answer():
        with suppress(OSError), closing(server.accept()[0]) as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if kind in ("silent", "web server"):
            server.listen()
        if kind == "web server":
            threading.Thread(target=answer, daemon=True).start()
        address = {"nonsense": "what://", "empty": ""}.get(kind, f"127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(QnavError, match="No Dask scheduler answers"):
            compare("no_obstacle", tmp_path / "out", cluster=address)
    assert not (tmp_path / "out").exists()
