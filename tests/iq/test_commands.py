"""Recordings as spectra, and through the command line."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sigmf

import bandcast


def tone(offset_hz, count, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.01, (count, 2)) @ [1, 1j]
    return (0.5 * np.exp(2j * np.pi * offset_hz / 1e6 * np.arange(count)) + noise).astype(np.complex64)


def test_a_spectrum_follows_retunes(pair):
    captures = [
        {"sample_start": 0, "frequency": 100e6, "datetime": "2025-01-01T00:00:00Z"},
        {"sample_start": 10**5, "frequency": 200e6, "datetime": "2025-01-01T00:00:05Z"},
        {"sample_start": 2 * 10**5, "frequency": 100e6},
    ]
    samples = np.r_[tone(125e3, 10**5), tone(-250e3, 10**5), tone(0, 10**5)]
    log = bandcast.read(pair(samples, captures, datatype="cf32_le"))
    elapsed_s = (log["time"].values - np.datetime64("2025-01-01")) / np.timedelta64(1, "s")
    expected_hz = np.select([elapsed_s < 5, elapsed_s < 5.1], [100.125e6, 199.75e6], 100e6)
    assert np.array_equal(log.idxmax("freq"), expected_hz)
    assert np.allclose(log.max("freq"), 20 * np.log10(0.5), atol=0.05)
    assert (log.isnull().mean("freq") == 0.5).all()
    assert len(np.unique(log["hop"])) == 2


def test_zeros_are_unobserved_and_a_real_signal_has_no_mirror(tmp_path):
    np.r_[np.zeros(50_000, "f4"), tone(125e3, 50_000).real].tofile(path := tmp_path / "x.f32")
    log = bandcast.read(path, rate_hz=1e6)
    assert log[0].isnull().all()
    assert (log["freq"].min(), log[-1].idxmax()) == (0, 125e3)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("info", "433.5 MHz to"),
        ("occupancy", "Whole band"),
        ("forecast --model persistence", "434.125 MHz"),
        ("backtest --model persistence", "persistence"),
        ("recommend --model persistence --bandwidth 50k", "50 kHz"),
    ],
)
def test_every_command_reads_iq(cli, command, said):
    tone(125e3, 200_000).tofile("x.cf32")
    assert "--rate" in cli(*command.split(), "x.cf32").err
    ran = cli(*command.split(), "x.cf32", "--rate", "1M", "--center", "434M")
    assert (ran.code, said in ran.out) == (0, True)


@pytest.mark.parametrize(("name", "center"), [("x.nc", "0"), ("x.csv", "100M")])
def test_convert_keeps_frequencies_and_times(cli, name, center):
    tone(125e3, 100_000).tofile("x.bin")
    assert (
        cli("convert", "x.bin", "--datatype", "cf32", "--rate", "1M", "--center", center, "-o", name).code
        == 0
    )
    log, again = bandcast.read("x.bin", datatype="cf32", rate_hz=1e6, center_hz=center), bandcast.read(name)
    assert np.array_equal(log["time"], again["time"])
    assert np.allclose(log["freq"], again["freq"])
    assert np.allclose(log, again, atol=0.01)
    assert "are for IQ recordings" in cli("info", name, "--rate", "1M").err


@pytest.mark.parametrize("command", ["bursts", "info", "report"])
@pytest.mark.parametrize("ends", [("data", "meta"), ("meta", "data"), ("meta", "meta")])
def test_no_command_writes_over_either_half(cli, pair, command, ends):
    meta = pair(tone(0, 5000), datatype="cf32_le")
    source, target = (meta.with_suffix(f".sigmf-{end}") for end in ends)
    before = target.read_bytes()
    assert cli(command, source, "-o", target).code == 2
    assert target.read_bytes() == before


def test_from_a_sequence_to_iq_and_back(cli):
    sent = [3, 0, 5, None, 1, 1, 7, 2, 6, 4] * 3
    typed = ",".join("" if channel is None else str(channel) for channel in sent[:10])
    made = cli(
        "simulate",
        "hopping",
        "-o",
        "x.sigmf-meta",
        "--sequence",
        typed,
        "--hops",
        30,
        "--center",
        "915M",
        "--truth",
        "t.csv",
    )
    assert (made.code, len(pd.read_csv("t.csv"))) == (0, 27)
    assert "27 hops over 8 channels" in cli("bursts", "x.sigmf-meta").out
    cli("bursts", "x.sigmf-meta", "--hops", "-o", "hops.csv")
    assert np.array_equal(pd.read_csv("hops.csv")["channel"], np.array(sent, float), equal_nan=True)
    (hopper,) = json.loads(cli("bursts", "x.sigmf-data", "--json").out)["hoppers"]
    assert [hop["channel"] for hop in hopper["sequence"]] == sent
    assert cli("bursts", "x.sigmf-meta", "-o", "y.sigmf-meta").code == 0
    (written := sigmf.fromfile("y.sigmf-meta")).validate()
    first = written.get_annotations()[0]
    assert first["core:label"] == "hopper 1 ch 3"
    assert first["core:sample_start"] == pytest.approx(10_000, abs=500)
    assert first["core:freq_lower_edge"] < 914.95e6 < first["core:freq_upper_edge"]


def test_noise_alone_is_said_plainly(cli):
    np.random.default_rng(0).normal(size=400_000).astype("f4").tofile("x_250k.cf32")
    assert cli("bursts", "x_250k.cf32").out == "0 bursts in 800 ms.\nNothing was seen to hop.\n"
    for more in (["-o", "x.csv"], ["--hops", "-o", "x.csv"]):
        assert cli("bursts", "x_250k.cf32", *more).code == 0
        assert pd.read_csv("x.csv").empty


def test_lr_fhss_gives_its_six_hops_in_order(shared):
    truth = json.loads((shared / "data/iq/lr-fhss.truth.json").read_text())
    (hopper,) = bandcast.hops.find(shared / "data/iq/lr-fhss.wav")
    assert np.allclose(hopper.sequence["freq_hz"], [hop["offset_hz"] for hop in truth["hops"]], atol=150)
    assert list(hopper.channels) == [6, 0, 2, 3, 5, 7]
    assert hopper.spacing_hz == pytest.approx(3906.25, rel=0.01)


def test_info_on_a_short_recording_needs_no_compiled_kernel(tmp_path):
    path = tmp_path / "g001_433.92M_250k.cu8"
    path.write_bytes(np.random.default_rng(0).bytes(2**16))
    code = f"import sys, bandcast; print(bandcast.info({str(path)!r})['max_db'], 'numba' in sys.modules)"
    max_db, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == "False"
    assert float(max_db) == pytest.approx(float(bandcast.read(path).max()), abs=1e-4)
