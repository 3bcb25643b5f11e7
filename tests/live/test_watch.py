"""The running watch: files that misbehave, pipes, what it keeps, and its server on loopback."""

import http.client
import io
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import bandcast
from bandcast import BandcastError
from bandcast.live import feeds, loop, refits, server
from bandcast.live.outlook import Outlook

QUICK = {"model": "markov", "port": None}


def append(path, text):
    with path.open("ab") as file:
        file.write(text)


def said(watch):
    return " ".join(note["message"] for note in watch.state()["notes"])


def ask(url, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()


def test_it_survives_half_lines_rotation_truncation_and_removal(air, until, tmp_path):
    path, kept, texts = tmp_path / "scan.csv", tmp_path / "kept.csv", [air.text(3) for _ in range(6)]
    path.write_bytes(texts[0] + texts[1][:100])
    with bandcast.watch(path, output=kept, **QUICK) as watch:

        def heard(count):
            until(lambda: watch.state()["sweeps"] >= count)

        heard(3)
        assert watch.state()["half_written"]
        append(path, texts[1][100:])
        heard(6)
        old = path.rename(tmp_path / "scan.csv.1")
        until(lambda: watch.state()["status"] == "lost")
        path.touch()
        append(old, texts[2] + b"2025-01-01, 00:00:09, 1000")  # the writer still has the old file
        heard(9)
        append(path, texts[3])
        heard(12)
        with path.open("r+b") as file:  # as long as before, so that its size betrays nothing
            file.write(texts[4])
        heard(15)
        append(path, b"2025-01-01, 00:00:15, 100\n" + texts[5])
        heard(18)
        assert watch.state()["status"] == "live"
        for trouble in ["moved or removed", "half-written", "rotated", "rewritten", "damaged", "came again"]:
            assert trouble in said(watch)
        assert kept.read_bytes() == b"".join(texts)
        np.testing.assert_array_equal(watch.log(), bandcast.read(kept))


def test_a_log_that_is_replaced_by_a_longer_copy_is_not_heard_twice(air, until, tmp_path):
    path, kept, first, more = tmp_path / "scan.csv", tmp_path / "kept.csv", air.text(3), air.text(2)
    path.write_bytes(first + more[:100])
    with bandcast.watch(path, output=kept, **QUICK) as watch:
        until(lambda: watch.state()["sweeps"])
        (tmp_path / "copy").write_bytes(first + more)
        (tmp_path / "copy").replace(path)
        assert until(lambda: watch.state()["sweeps"] - 3) == 2
        assert (kept.read_bytes(), said(watch)) == (first + more, "")


def test_the_first_sweep_is_kept_before_the_second_shows_where_it_ends(air, until, tmp_path):
    (path := tmp_path / "scan.csv").write_bytes(text := air.text(1))
    with bandcast.watch(path, output=tmp_path / "kept.csv", **QUICK):
        assert until((tmp_path / "kept.csv").read_bytes) == text


def test_a_new_watch_does_not_keep_a_table_with_two_headers_twice(air, until, tmp_path):
    path, kept, text = tmp_path / "scan.csv", tmp_path / "kept.csv", b""
    for width in (64, 60, 60):
        bandcast.write(air.log(2)[:, :width], tmp_path / "part.csv")
        path.write_bytes(text := text + (tmp_path / "part.csv").read_bytes())
        with bandcast.watch(path, output=kept, **QUICK) as watch:
            until(lambda watch=watch: watch.state()["sweeps"])
    assert kept.read_bytes() == text


def test_a_stream_that_ends_at_once_is_fitted_and_corrected_and_kept_as_heard(air, tmp_path):
    spur, signal = (slice(10, 11), 25), (slice(40, 44), 25)
    options = {"correction": {"100M": -30}, "baseline": air.log(20, spur), "threshold_db": -80, **QUICK}
    text = air.text(3, (slice(None), np.nan)) + air.text(60, spur, signal)
    with bandcast.watch(io.BytesIO(text), output=tmp_path / "kept.csv", **options) as watch:
        assert list(watch) == []
        state = watch.state()
    assert (state["status"], state["model"], len(state["recommended"])) == ("ended", "markov", 4)
    assert (state["floor_db"], state["occupancy"]) == (pytest.approx(-90, abs=0.3), 4 / 64)
    assert (tmp_path / "kept.csv").read_bytes() == text


def test_neither_a_failed_refit_nor_a_scan_out_of_band_ends_the_recording(air, until, tmp_path, monkeypatch):
    path, kept = tmp_path / "scan.csv", tmp_path / "kept.csv"
    path.write_bytes(air.text(60))
    monkeypatch.setattr(refits, "_REST", 0)
    with bandcast.watch(path, output=kept, band_hz="100M:101M", **QUICK) as watch:
        until(lambda: watch.state()["model"])
        monkeypatch.setattr(Outlook, "fitted", lambda *_: 1 / 0)
        append(path, air.text(40))
        until(lambda: "Could not fit again: ZeroDivisionError" in said(watch))
        air.freq_hz = air.freq_hz + 1e8
        append(path, air.text(4))
        until(lambda: "these sweeps are not watched" in said(watch))
        air.freq_hz = air.freq_hz - 1e8
        append(path, air.text(4))
        until(lambda: watch.state()["sweeps"] > 100 and kept.stat().st_size >= path.stat().st_size)
    assert kept.read_bytes() == path.read_bytes()


def test_a_long_wide_table_is_followed_from_near_its_end(air, until, tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "_BACKLOG_BYTES", 8000)
    log = air.log(100)
    bandcast.write(log, tmp_path / "wide.csv")
    with bandcast.watch(tmp_path / "wide.csv", **QUICK) as watch:
        count = until(lambda: watch.state()["sweeps"])
        assert 10 < count < 20
        np.testing.assert_array_equal(watch.log(), log[-count:])


def test_no_sweep_or_event_waits_for_a_refit(air, until, monkeypatch):
    gate, fitted = threading.Event(), Outlook.fitted
    monkeypatch.setattr(Outlook, "fitted", lambda *args: gate.wait(300) and fitted(*args))
    read, write = os.pipe()
    with os.fdopen(read, "rb") as stream, bandcast.watch(stream, **QUICK) as watch:
        with os.fdopen(write, "wb", buffering=0) as pipe:
            pipe.write(air.text(40))
            until(lambda: watch.state()["fitting"])
            pipe.write(air.text(60, (slice(30, 33), 20)))
            assert next(iter(watch))["event"] == "new_signal"
            until(lambda: watch.state()["sweeps"] == 100)
            assert watch.state()["fits"] == 0
            gate.set()
            until(lambda: watch.state()["recommended"])
        list(watch)
        assert watch.state()["status"] == "ended"


def test_a_kill_loses_at_most_the_last_row_and_a_new_watch_goes_on(air, until, tmp_path):
    kept, first, more = tmp_path / "kept.csv", air.text(35) + air.text(5, (slice(30, 33), 20)), air.text(3)
    last_row = more.splitlines(keepends=True)[0]
    command = [sys.executable, "-m", "bandcast", "watch", "-", "--port", "0", "--model", "markov", "-o", kept]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        backstop = threading.Timer(600, process.kill)
        backstop.start()
        try:
            process.stdin.write(first + more[:400])
            assert json.loads(process.stdout.readline())["freq_hz"] == 100.31e6
            until(lambda: kept.read_bytes().endswith(last_row))
        finally:
            process.kill()
            backstop.cancel()
    assert kept.read_bytes() == first + last_row
    (tmp_path / "scan.csv").write_bytes(first + more)
    with bandcast.watch(tmp_path / "scan.csv", output=kept, **QUICK) as watch:
        until(lambda: watch.state()["sweeps"])
    assert kept.read_bytes() == first + more


def test_an_output_that_fails_does_not_stop_the_watch(air, until, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (path := tmp_path / "scan.csv").touch()
    with bandcast.watch(path, output=folder / "kept.csv", **QUICK) as watch:
        folder.rename(tmp_path / "elsewhere")
        append(path, air.text(3))
        until(lambda: watch.state()["sweeps"] == 3)
        assert "not kept" in said(watch)


def test_the_server_is_on_loopback_read_only_and_refuses_foreign_hosts(air, until, tmp_path):
    (path := tmp_path / "scan.csv").write_bytes(air.text(60, (slice(8, 12), 20)))
    with bandcast.watch(path, model="markov", allow_hosts=["Mast.example"]) as watch:
        url, port = watch.url, urlsplit(watch.url).port
        assert url == f"http://127.0.0.1:{port}/"
        until(lambda: watch.state()["model"])
        for route in ["/", "/state.json", "/forecast.json", "/frame.json", "/metrics"]:
            assert ask(url, route)[0] == 200
            assert ask(url, route, Host=f"other.example:{port}")[0] == 400
            assert {ask(url, route, method)[0] for method in ("POST", "PUT", "DELETE")} == {405}
        for host, status in [("localhost", 200), ("[::1]:1", 200), ("mast.example", 200), ("", 400)]:
            assert ask(url, "/metrics", Host=host)[0] == status
        assert ask(url, "/metrics", Host="localhost.other.example")[0] == 400
        assert ask(url, "/docs")[0] == 404

        state = json.loads(ask(url, "/state.json")[1])
        families = text_string_to_metric_families(ask(url, "/metrics")[1])
        samples = {(one.name, *one.labels.values()): one.value for own in families for one in own.samples}
        assert samples["bandcast_sweeps_total",] == state["sweeps"] == 60
        assert samples["bandcast_noise_floor_db",] == pytest.approx(-60, abs=0.3)
        assert samples["bandcast_pick_frequency_hertz", "1"] == state["recommended"][0]["freq_hz"]
        assert np.shape(json.loads(ask(url, "/forecast.json")[1])["p_busy"]) == (12, 64)
        with pytest.raises(BandcastError, match="--port"):
            bandcast.watch(path, port=port)


def test_it_serves_on_the_address_that_it_is_told(tmp_path):
    (path := tmp_path / "scan.csv").touch()
    with bandcast.watch(path, host="127.0.0.2" if sys.platform == "linux" else "localhost") as watch:
        assert not watch.url.startswith("http://127.0.0.1:")
        assert (
            json.loads(ask(watch.url, "/frame.json")[1])["text"]["headline"] == "Waiting for the first sweep"
        )
        assert 'bandcast_status{status="waiting"} 1' in ask(watch.url, "/metrics")[1]


def test_the_host_rule_for_a_server_on_every_interface():
    assert server.is_ours("192.0.2.7:8433", "0.0.0.0", [])
    assert server.is_ours(socket.gethostname(), "0.0.0.0", [])
    assert not server.is_ours("other.example", "0.0.0.0", [])
    assert not server.is_ours("192.0.2.7", "127.0.0.1", [])


def test_the_demo_runs_from_the_command_line(cli):
    ran = cli(
        "watch", "--demo", "--host", "localhost", "--port", 0, "--duration", "300ms", "--model", "markov"
    )
    assert ran.code == 0
    assert all("event" in json.loads(line) for line in ran.out.splitlines())
    assert "http://localhost:" in ran.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "one thing to watch"),
        ("scan.csv --demo", "one thing to watch"),
        ("missing.csv", "cannot read it"),
        ("scan.csv --center 100M", "for an rtl_tcp server"),
        ("scan.csv -o scan.csv", "also an input"),
        ("scan.csv -o notes.txt", "not a sweep log"),
        ("scan.csv -o kept.nc", "kept as text"),
        ("scan.csv --horizon soon", "not a duration"),
        ("scan.csv --model best", "no model"),
        ("scan.csv --model mine.model", "fits its own"),
        ("--demo -o scan.csv", "added to no log"),
        ("scan.csv --correction notes.txt -o notes.txt", "also an input"),
        ("scan.csv --band 1M:2M", "No bin lies"),
        ("scan.csv --plan pmr446", "no whole channel"),
        ("scan.csv.gz", "not plain text"),
    ],
)
def test_bad_input_gets_one_sentence(cli, air, options, cause):
    Path("scan.csv").write_bytes(text := air.text(5))
    Path("notes.txt").write_text("mine\n")
    bandcast.write(air.log(2), "scan.csv.gz")
    ran = cli("watch", *options.split(), "--port", 0, "--duration", "5min")
    assert ran.code == 2
    assert cause in ran.err.splitlines()[-1]
    assert (Path("scan.csv").read_bytes(), Path("notes.txt").read_text()) == (text, "mine\n")


def test_a_stream_without_a_sweep_is_an_error_and_silence_is_a_stall(air, until, tmp_path, monkeypatch):
    with (
        pytest.raises(BandcastError, match="without a sweep"),
        bandcast.watch(io.BytesIO(b"hi\n"), **QUICK) as watch,
    ):
        list(watch)
    monkeypatch.setattr(loop, "_FIRST_STALL_S", 0)
    (path := tmp_path / "scan.csv").write_bytes(b"Dear diary\n")
    with bandcast.watch(path, **QUICK) as watch:
        until(lambda: watch.state()["status"] == "stalled")
        assert "bandcast follows rtl_power" in said(watch)
