import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special, stats

import bandcast
from bandcast.simulate import clutter, hopping


def density(samples):
    freq_hz, power = signal.welch(samples, 1e6, nperseg=1000, return_onesided=False, detrend=False)
    return freq_hz, power / (0.01**2 / 1e6)  # over the noise's


@pytest.mark.parametrize("waveform", ["fsk", "noise", "tone"])
def test_a_hop_has_its_frequency_width_and_snr(waveform):
    recording, truth = hopping([0, 5], channels=8, dwell_s=0.2, snr_db=13, waveform=waveform, center_hz="1G")
    hop = truth.iloc[1]
    assert (hop["freq_hz"], hop["bandwidth_hz"], hop["channel"]) == (1e9 + 150e3, 80e3, 5)
    freq_hz, power = density(recording.samples(round(hop["start_s"] * 1e6), 200_000))
    inside = np.abs(freq_hz - 150e3) <= 40e3
    assert 10 * np.log10((power[inside] - 1).sum() / 80) == pytest.approx(13, abs=0.15)
    assert np.median(power[~inside]) == pytest.approx(1, abs=0.05)


@settings(max_examples=5)
@given(step=st.integers(20_000, 300_000), seed=st.integers(0, 99))
def test_samples_depend_on_the_seed_and_not_on_slicing(step, seed):
    one, same, other = (
        hopping(range(60), seed=s, clutter="k", interferers=1, carriers=1).recording
        for s in (seed, seed, seed + 1)
    )
    slices = [same.samples(first, step) for first in reversed(range(0, same.n_samples, step))]
    assert np.array_equal(one.samples(), np.concatenate(slices[::-1]))
    assert not np.array_equal(one.samples(0, 9), other.samples(0, 9))


def test_any_sequence():
    assert list(hopping([0.0, 0.26, np.nan, 1.0], channels=4).truth["channel"]) == [0, 1, 3]
    truth = hopping([26, None, 11]).truth
    assert (list(truth["slot"]), list(truth["freq_hz"])) == ([0, 2], [375e3, -375e3])


@pytest.mark.parametrize(
    ("law", "shape"), [("weibull", 0.8), ("weibull", 1.5), ("k", 0.5), ("k", 3), ("rayleigh", 2)]
)
def test_clutter_follows_its_law(law, shape):
    rng = np.random.default_rng(0)
    amplitude = np.abs(clutter.gaussian(rng, 50_000)) * np.sqrt(clutter.texture(rng, law, shape, (50_000,)))

    def below(a):
        if law != "k":
            return stats.weibull_min.cdf(a, shape, scale=special.gamma(1 + 2 / shape) ** -0.5)
        return 1 - 2 / special.gamma(shape) * (a * shape**0.5) ** shape * special.kv(
            shape, 2 * a * shape**0.5
        )

    assert stats.kstest(amplitude, below).pvalue > 0.01


@pytest.mark.parametrize("law", ["rayleigh", "weibull", "k"])
def test_clutter_has_edges_in_frequency_and_time(law):
    recording, _ = hopping([None] * 200 + [0], clutter=law, clutter_share=(0.25, 0.75), clutter_s="500ms")
    freq_hz, power = density(on := recording.samples(0, 499_000))
    assert power[np.abs(freq_hz) < 240e3].mean() == pytest.approx(11, rel=0.08)
    assert power[np.abs(freq_hz) > 260e3].mean() == pytest.approx(1, rel=0.03)
    assert density(recording.samples(501_000, 400_000))[1].mean() == pytest.approx(1, rel=0.01)
    cells = np.abs(signal.stft(on, nperseg=256, return_onesided=False)[2][:50]) ** 2
    assert (np.mean(cells**2) / cells.mean() ** 2 > 2.5) == (law != "rayleigh")  # 2 for Gaussian noise


@pytest.mark.parametrize(
    "options",
    [
        {"sequence": []},
        {"sequence": ["a"]},
        {"channels": 2},
        {"spacing_hz": "1M"},
        {"dwell_s": 0},
        {"clutter": "sea"},
        {"snr_db": np.nan},
    ],
)
def test_impossible_scenes_are_refused(options):
    with pytest.raises(bandcast.BandcastError):
        hopping(**{"sequence": [0, 1, 2]} | options)


def test_the_command_reads_a_column_and_keeps_scenes_apart(cli):
    Path("s.txt").write_text("channel\r\n2\r\n\r\n0\r\nnan\r\n1\r\n")
    assert "3 hops" in cli("simulate", "hopping", "--sequence", "s.txt", "-o", "x.sigmf-meta").out
    Path("s.txt").write_text("0,5\n0,7\n")
    assert "line 1" in cli("simulate", "hopping", "--sequence", "s.txt", "-o", "y.sigmf-meta").err
    assert "No such option" in cli("simulate", "band", "--dwell", "1ms", "-o", "x.csv").err


@pytest.mark.parametrize("waveform", ["fsk", "noise"])
@pytest.mark.parametrize("gap_s", [0, 1e-4])
def test_99_percent_of_weak_short_hops_come_out_on_the_right_channel(waveform, gap_s):
    sent = np.random.default_rng(11).integers(16, size=2000)
    scene = hopping(
        sent, seed=11, bandwidth_hz=40e3, dwell_s=16 / 40e3, gap_s=gap_s, snr_db=10, waveform=waveform
    )
    hopper = bandcast.hops.find(scene.recording)[0]
    first = round(hopper.hops["start_s"][0] / (16 / 40e3 + gap_s)) - 2
    assert np.sum(sent[first + hopper.slots] == hopper.channels) >= 0.99 * len(sent)


def test_two_hoppers_in_one_recording():
    quick, slow = (np.random.default_rng(n).permutation(np.arange(n) % 8) for n in (120, 46))
    scene = hopping(quick, channels=16, dwell_s="2ms", snr_db=20)
    both = hopping(8 + slow, channels=16, dwell_s="5ms", snr_db=20, seed=1, onto=scene.recording)
    found = bandcast.hops.find(both.recording)
    assert [list(hopper.channels) for hopper in found] == [list(quick), list(slow)]


def test_cfar_curves_match_theory():
    curves = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/cfar_curves.py")))
    assert curves.multiple("ca", 0.01) == pytest.approx(32 * (0.01 ** (-1 / 32) - 1), rel=1e-3)
    found, edge = curves.detection_measured(0.01, 600), curves.edge_measured(0.01, 12_000)
    sharp = curves.PLACES != -1  # the window leaks a little clutter into the cell beside it
    for method in curves.COLOURS:
        for measured, theory, trials in [
            (found[method], curves.detection_theory(method, 0.01, curves.SNR_DB), 600),
            (edge[method][sharp], curves.edge_theory(method, 0.01)[sharp], 12_000),
        ]:
            assert (
                np.abs(measured - theory) * trials < 2 + 4 * np.sqrt(trials * theory * np.abs(1 - theory))
            ).all()
    assert edge["go"].max() < edge["ca"].max() / 2 < edge["so"].max() / 4
