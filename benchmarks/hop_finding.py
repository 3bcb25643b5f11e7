"""The share of hops that come out on the right channel, at 10 dB SNR: python benchmarks/hop_finding.py

Each figure is from 1,000 random back-to-back hops in a band of 1 MHz, through `bandcast.hops.find`.
A hop counts if the sequence has its channel in its slot.
"""

from itertools import product

import numpy as np
from suite.table import cells, heading

import bandcast
from bandcast.simulate.waveforms import WAVEFORMS

CHANNELS, DWELL_BANDWIDTHS, N_HOPS = (4, 8, 20, 50), (16, 64), 1000


def share_right(channels: int, dwell_bandwidth: int, waveform: str) -> float:
    spacing_hz = 0.8e6 / channels
    sequence = np.random.default_rng(100).integers(channels, size=N_HOPS)
    dwell_s = dwell_bandwidth / (0.8 * spacing_hz)
    recording, truth = bandcast.simulate.hopping(
        sequence, seed=100, channels=channels, dwell_s=dwell_s, snr_db=10, waveform=waveform
    )
    if not (hoppers := bandcast.hops.find(bandcast.bursts(recording))):
        return 0.0
    hopper = hoppers[0]
    heard = hopper.sequence.query("not missed")
    offset = np.searchsorted(truth.start_s, (heard.start_s + heard.stop_s) / 2) - 1 - hopper.slots
    slot = hopper.slots + int(np.median(offset))  # one offset for all, so a slip of the clock costs hops
    miss_hz = np.asarray(hopper.channels_hz)[hopper.channels] - truth.freq_hz.reindex(slot)
    return float((abs(miss_hz) < spacing_hz / 2).sum() / N_HOPS)


if __name__ == "__main__":
    print(heading("channels", "dwell × bandwidth", *WAVEFORMS))
    for shape in product(CHANNELS, DWELL_BANDWIDTHS):
        shares = [f"{share_right(*shape, waveform):.1%}" for waveform in WAVEFORMS]
        print(cells(*shape, *shares), flush=True)
