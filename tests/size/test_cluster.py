"""A local Dask cluster gives the results of one process, also when a worker is killed."""

import os
import signal
import socket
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
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def killing_a_worker(client, during):
    """After the first step of that task, kill a worker that has work of ours. Its nanny starts another."""
    client.wait_for_workers(2)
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
                os.kill(pids[killed[0]], signal.SIGKILL)

        yield advance

    with progress.shown_by(listener), mock.patch("bandcast.cli._progress.listener", lambda: listener):
        yield
    assert killed


def test_conversion(client, scene, shrink, cli, tmp_path):
    truth = scene((1200, 40))
    (tmp_path / "logs").mkdir()
    for first in range(0, 1200, 100):
        bandcast.write(truth[first : first + 100], f"logs/{first}.csv")
    with (tmp_path / "logs/0.csv").open("a") as file:
        file.write("2025-03-14T23:00:00,1\n")
    shrink(block=2**21)
    with killing_a_worker(client, "Reading"):
        ran = cli(
            "convert", "logs", "--stop", "700s", "-o", "all.zarr", "--scheduler", client.scheduler.address
        )
    assert (ran.code, "skipped line 102" in ran.err) == (0, True)
    with pytest.warns(bandcast.BandcastWarning):
        written = bandcast.convert("logs", "all.zarr", scheduler=client)
    xr.testing.assert_equal(written, truth)
    xr.testing.assert_equal(bandcast.read("all.zarr"), truth)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.zarr", "logs"]


def test_occupancy(client, scene, shrink, cli):
    log = scene((4000, 100), (np.arange(4000) % 40 < 10, slice(40, 50), 15), (77, 90, 30))
    bandcast.write(log, "site.zarr")
    shrink(memory=2**17, tile=2**15)
    alone = cli("occupancy", "site.zarr", "--json")
    with killing_a_worker(client, "Counting what was busy"):
        assert cli("occupancy", "site.zarr", "--json", "--scheduler", client.scheduler.address)[:2] == (
            0,
            alone.out,
        )
    pd.testing.assert_frame_equal(
        bandcast.occupancy(log, scheduler=client), bandcast.occupancy(log), check_exact=True
    )


def test_bursts(client, cli, monkeypatch):
    monkeypatch.setattr("bandcast.detect.bursts._RUN", 1)
    bandcast.simulate.hopping(np.arange(700) * 7 % 11, snr_db=20).recording.samples().tofile("hops.cf32")
    command = "bursts", "hops.cf32", "--rate", "1M", "--start", "0.1s", "--json"
    alone = cli(*command)
    with killing_a_worker(client, "Finding bursts"):
        assert cli(*command, "--scheduler", client.scheduler.address)[:2] == (0, alone.out)
    assert alone.out.count("snr_db") >= 680


def test_backtest(client, scene, cli):
    log = scene((300, 20), (np.arange(300) % 40 < 10, slice(4, 8), 15))
    models = ["smoothing", "markov", "seasonal", bandcast.fit(log[:200], "persistence")]
    alone = bandcast.backtest(log, models)
    with killing_a_worker(client, "Backtesting"):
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
        assert "bandcast[dask]" in cli("occupancy", "log.csv", "--scheduler", address).err
