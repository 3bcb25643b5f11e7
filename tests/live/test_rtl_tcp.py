"""Against a stand-in for rtl_tcp on loopback, which sends a tone and notes what it is told."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import bandcast
from bandcast import BandcastError
from bandcast.live import lines, rtl_tcp

RATE_HZ, SWEEP = 256_000, 25_600
GREETING = b"RTL0" + struct.pack(">II", 5, 29)
TUNING = {"center_hz": "433.92M", "rate_hz": "256k", "bins": 256, "interval_s": "100ms"}


def tone(count, offset_hz):
    wave = 0.5 * np.exp(2j * np.pi * offset_hz / RATE_HZ * np.arange(count))
    noise = np.random.default_rng(0).normal(0, 2, 2 * count)
    return np.round(127.4 + 127.5 * wave.view(float) + noise).astype(np.uint8).tobytes()


@contextmanager
def dongle(sessions, greeting=GREETING):
    """Serves a connection for each (sweeps, whether it then hangs up), and stops."""
    told = []

    def serve():
        for n_sweeps, hangs_up in sessions:
            with suppress(OSError), listener.accept()[0] as connection, connection.makefile("rb") as stream:
                connection.settimeout(300)
                connection.sendall(greeting)
                commands = stream.read(25)
                # Samples of the old tuning come first. The odd byte at the end must not swap I and Q later.
                connection.sendall(
                    tone(RATE_HZ // 8, -90e3) + tone(RATE_HZ // 8 + n_sweeps * SWEEP, 40e3) + b"x"
                )
                if hangs_up:
                    connection.shutdown(socket.SHUT_WR)
                with suppress(ConnectionError):  # a client that leaves bytes unread resets the connection
                    commands += stream.read(1000)
                told.append(list(struct.iter_unpack(">BI", commands)))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(300)
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", told
        thread.join(300)


@pytest.mark.parametrize("hangs_up", [True, False])
def test_it_tunes_finds_the_tone_and_outlasts_a_dropped_or_silent_connection(
    until, tmp_path, monkeypatch, hangs_up
):
    kept, as_rows, made = tmp_path / "kept.csv", lines.as_rows, []

    def last_before_the_silence(*sweep):
        made.append(as_rows(*sweep))
        monkeypatch.setattr(rtl_tcp, "_TIMEOUT_S", 0 if len(made) == 2 and not hangs_up else 600)
        return made[-1]

    def connect(address, _, connect=socket.create_connection):
        monkeypatch.setattr(rtl_tcp, "_TIMEOUT_S", 600)
        return connect(address, 600)

    # Both run in the receiver's own thread, so no slow machine can put the limit in the wrong place.
    monkeypatch.setattr(lines, "as_rows", last_before_the_silence)
    monkeypatch.setattr(socket, "create_connection", connect)
    with (
        dongle([(2, hangs_up), (1, False)]) as (address, told),
        bandcast.watch(
            f"rtl_tcp://{address}", gain_db=40.2, ppm=-3, output=kept, port=None, **TUNING
        ) as watch,
    ):
        until(lambda: watch.state()["sweeps"] == 3)
        notes = " ".join(note["message"] for note in watch.state()["notes"])
    assert f"connection was lost ({'the server closed' if hangs_up else 'nothing came'}" in notes
    assert "came again" in notes
    assert [sorted(commands) for commands in told] == 2 * [
        [(1, 433_920_000), (2, RATE_HZ), (3, 1), (4, 402), (5, 2**32 - 3)]
    ]
    log = bandcast.read(kept)
    assert log.shape == (3, 256)
    assert log.idxmax("freq").data.tolist() == [433.96e6] * 3
    assert log.max("freq").data == pytest.approx(20 * np.log10(0.5), abs=0.1)
    assert (log.sel(freq=[433.83e6, 433.88e6, 433.92e6]) < -50).all()  # stale tone, mirror image and DC
    assert np.diff(log["time"]).min() >= np.timedelta64(100, "ms")


def test_another_kind_of_server_is_told_nothing(cli):
    with dongle([(0, True)], greeting=b"HTTP/1.1 400 Bad Request\r\n") as (address, told):
        ran = cli("watch", address, "--center", "433.92M", "--port", 0, "--duration", "5min")
    assert ran.code == 2
    assert "does not greet as rtl_tcp" in ran.err
    assert not any(told)


@pytest.mark.parametrize(
    ("tuning", "cause"),
    [
        ({"center_hz": None}, "--center"),
        ({"center_hz": 433.92}, "a centre such as"),
        ({"rate_hz": "500k"}, "a rate of"),
        ({"bins": 1000}, "power of two"),
        ({"gain_db": 402}, "a gain of"),
    ],
)
def test_a_tuning_that_cannot_work_is_refused_before_connecting(tuning, cause):
    with dongle([]) as (address, _), pytest.raises(BandcastError, match=cause):
        bandcast.watch(address, port=None, **TUNING | tuning)
