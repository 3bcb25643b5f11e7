"""SigMF files with the sigmf library."""

import shutil

import sigmf

from suite.inputs.iq import RATE_HZ


def samples(capture):
    """sigmf `read_samples`, unchecked."""
    return sigmf.fromfile(capture, skip_checksum=True).read_samples()


def annotate(capture, burst_table):
    """sigmf `add_annotation`, and a copy of the data."""
    shutil.copy(capture.with_suffix(".sigmf-data"), "out.sigmf-data")
    shutil.copy(capture, "out.sigmf-meta")
    recording = sigmf.fromfile("out.sigmf-meta")
    for burst in burst_table.itertuples():
        low_hz, high_hz = burst.freq_hz - burst.bandwidth_hz / 2, burst.freq_hz + burst.bandwidth_hz / 2
        edges = {"core:freq_lower_edge": low_hz, "core:freq_upper_edge": high_hz}
        first, last = round(burst.start_s * RATE_HZ), round(burst.stop_s * RATE_HZ)
        recording.add_annotation(first, last - first, edges)
    recording.tofile("out.sigmf-meta", overwrite=True)
