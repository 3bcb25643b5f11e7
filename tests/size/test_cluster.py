"""A local Dask cluster gives the results of one process, also when a worker is killed."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bandcast
from bandcast import progress

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def workers():
    started = {}
    yield started
    for process in started.values():
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def scheduler():
    local = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": local}
    with (
        distributed.LocalCluster(n_workers=0, silence_logs=50, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(scheduler, workers, tmp_path):
    """Two workers, each a process of ours. One that was killed is replaced."""
    command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler.address, "--host", "127.0.0.1"]
    command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
    for _ in range(2 - sum(process.poll() is None for process in workers.values())):
        process = subprocess.Popen(command, cwd=tmp_path.parent, stderr=subprocess.DEVNULL)
        workers[process.pid] = process
    scheduler.wait_for_workers(2, timeout=600)
    return scheduler


@contextmanager
def killing_a_worker(client, workers, during):
    """After the first step of that task, kill the worker that holds the most of our work."""
    pids, killed = client.run(os.getpid), []

    @contextmanager
    def listener(description, total):
        def advance():
            if description == during and not killed:
                work = client.processing()
                held = {
                    address: len(keys) + len(work.get(address, ()))
                    for address, keys in client.has_what().items()
                }
                killed.append(max(held, key=held.get))
                assert held[killed[0]]
                workers[pids[killed[0]]].kill()
                workers[pids[killed[0]]].wait()

        yield advance

    with progress.shown_by(listener), mock.patch("bandcast.cli._progress.listener", lambda: listener):
        yield
    assert killed


def test_conversion(client, workers, scene, shrink, cli, tmp_path):
    truth = scene((1200, 40))
    (tmp_path / "logs").mkdir()
    for first in range(0, 1200, 100):
        bandcast.write(truth[first : first + 100], f"logs/{first}.csv")
    with (tmp_path / "logs/0.csv").open("a") as file:
        file.write("2025-03-14T23:00:00,1\n")
    shrink(block=2**21)
    with killing_a_worker(client, workers, "Reading"):
        ran = cli(
            "convert", "logs", "--stop", "700s", "-o", "all.zarr", "--scheduler", client.scheduler.address
        )
    assert (ran.code, "skipped line 102" in ran.err) == (0, True)
    with pytest.warns(bandcast.BandcastWarning):
        written = bandcast.convert("logs", "all.zarr", scheduler=client)
    xr.testing.assert_equal(written, truth)
    xr.testing.assert_equal(bandcast.read("all.zarr"), truth)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.zarr", "logs"]


def test_occupancy(client, workers, scene, shrink, cli):
    log = scene((4000, 100), (np.arange(4000) % 40 < 10, slice(40, 50), 15), (77, 90, 30))
    bandcast.write(log, "site.zarr")
    shrink(memory=2**17, tile=2**15)
    alone = cli("occupancy", "site.zarr", "--json")
    with killing_a_worker(client, workers, "Counting what was busy"):
        assert cli("occupancy", "site.zarr", "--json", "--scheduler", client.scheduler.address)[:2] == (
            0,
            alone.out,
        )
    pd.testing.assert_frame_equal(
        bandcast.occupancy(log, scheduler=client), bandcast.occupancy(log), check_exact=True
    )


def test_bursts(client, workers, cli, monkeypatch):
    monkeypatch.setattr("bandcast.detect.bursts.pipeline._RUN", 1)
    bandcast.simulate.hopping(np.arange(700) * 7 % 11, snr_db=20).recording.samples().tofile("hops.cf32")
    command = "bursts", "hops.cf32", "--rate", "1M", "--start", "0.1s", "--json"
    alone = cli(*command)
    with killing_a_worker(client, workers, "Finding bursts"):
        assert cli(*command, "--scheduler", client.scheduler.address)[:2] == (0, alone.out)
    assert alone.out.count("snr_db") >= 680


def test_backtest(client, workers, scene, cli):
    log = scene((300, 20), (np.arange(300) % 40 < 10, slice(4, 8), 15))
    models = ["smoothing", "markov", "seasonal", bandcast.fit(log[:200], "persistence")]
    alone = bandcast.backtest(log, models)
    with killing_a_worker(client, workers, "Backtesting"):
        spread = bandcast.backtest(log, models, scheduler=client.scheduler.address)
    assert alone["failure"].isna().all()
    pd.testing.assert_frame_equal(
        spread.drop(columns="seconds"), alone.drop(columns="seconds"), check_exact=True
    )


def test_a_cluster_that_is_not_there_is_one_sentence(scene, cli, monkeypatch):
    bandcast.write(scene((60, 20)), "log.csv")
    monkeypatch.setattr("bandcast.cluster._WAIT_S", 0.2)
    with socket.socket() as mine:  # nothing listens on it
        mine.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{mine.getsockname()[1]}"
        ran = cli("backtest", "log.csv", "--scheduler", address)
        assert (ran.code, "No Dask scheduler answers" in ran.err) == (2, True)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert 'pip install ".[dask]"' in cli("occupancy", "log.csv", "--scheduler", address).err
