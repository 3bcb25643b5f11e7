"""What the report adds for an IQ recording: its bursts and its hoppers."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr

import bandcast
from bandcast import hops, spectrum, stft, units
from bandcast.hops.finding import wording as hop_wording
from bandcast.io.iq import spectra
from bandcast.recording import Recording
from bandcast.report import page, recording_figures, waterfall
from bandcast.report.analysis import Findings
from bandcast.report.tables import Row
from bandcast.report.wording import counted
from bandcast.units import format_hz, format_s

_MOST_SWEEPS, _LEAST_SWEEPS = 4096, 200
_LEAST_FORECAST_S = 30


@dataclass(frozen=True)
class Heard:
    """`fine` is the spectrum that the bursts are drawn on, and `log` the one that `bandcast.read` gives."""

    recording: Recording
    log: xr.DataArray
    fine: xr.DataArray
    bursts: pd.DataFrame
    hoppers: list[hops.Hopper]
    most_rows: ClassVar = 500
    most_boxes: ClassVar = recording_figures.MOST_DRAWN

    @property
    def offset(self) -> bool:
        return self.recording.center_hz is None

    @property
    def brief(self) -> bool:
        """Whether a forecast of a few sweeps would be over before anyone could use it."""
        return self.recording.n_samples / self.recording.rate_hz < _LEAST_FORECAST_S

    def without_forecast(self, found: Findings) -> Findings:
        why = f"That takes a recording of {_LEAST_FORECAST_S} s or more, or a --horizon of your own."
        cautions = found.picks.attrs["cautions"]
        cautions[:] = [text.replace(found.too_short or "", "").strip() for text in cautions]
        return replace(found, too_short=f"Nothing was forecast or tested. {why}")

    @staticmethod
    def reworded(text: str) -> str:
        """What is said of a sweep log, said of a receiver that never swept."""
        return text.replace("sweep", "time step")

    def resolution(self) -> str:
        return (
            f"A time step is the mean spectrum over {format_s(spectrum.revisit_s(self.log))}, so a shorter "
            "burst looks longer and weaker here than it was."
        )

    def answer(self, of_sweeps: dict[str, str]) -> dict[str, str]:
        of_sweeps = {part: self.reworded(text) for part, text in of_sweeps.items()}
        span = format_s(self.recording.duration_s)
        headline = (
            f"{counted(len(self.bursts), 'burst')} in {span}" if len(self.bursts) else f"No burst in {span}"
        )
        if self.hoppers:
            headline += f", and {counted(len(self.hoppers), 'frequency hopper')}"
        told = [self.describe(hopper) for hopper in self.hoppers[:2]]
        if len(told) > 1:
            told = [f"Hopper {number}: {text}" for number, text in enumerate(told, 1)]
        return {
            "headline": headline,
            "advice": " ".join(told) or hop_wording.NOTHING,
            "past": self._past() or of_sweeps["past"],
            "next": f"{of_sweeps['headline']}. {of_sweeps['advice']}"
            + " Frequencies are offsets." * self.offset,
            "trust": of_sweeps["trust"],
        }

    def describe(self, hopper: hops.Hopper) -> str:
        return hop_wording.describe(hopper, offset=self.offset)

    def coverage(self) -> str:
        recording = self.recording
        tunings = len({segment.center_hz for segment in recording.segments})
        more = f" first, of {tunings:,} centres" if tunings > 1 else ""
        where = (
            "The centre is unknown, so frequencies are offsets from it; --center sets it."
            if recording.center_hz is None
            else f"Tuned to {format_hz(recording.center_hz, 10)}{more}."
        )
        when = "" if recording.start is None else f" from {pd.Timestamp(recording.start):%Y-%m-%d %H:%M:%S}"
        when += " UTC" * (recording.timezone == "UTC")
        return f"{format_s(recording.duration_s)}{when}, sampled at {format_hz(recording.rate_hz)}. {where}"

    def figures(self) -> dict[str, page.Figure]:
        return {"bursts": recording_figures.outlined(self.recording, self.fine, self.bursts)} | {
            f"hopper-{n}": recording_figures.sequence(hopper) for n, hopper in enumerate(self.hoppers, 1)
        }

    def burst_rows(self) -> list[Row]:
        return [
            {
                "Start": f"{burst.start_s:.6f} s",
                "Length": format_s(burst.stop_s - burst.start_s),
                "Offset" if self.offset else "Centre": self._at(burst.freq_hz, burst.bandwidth_hz),
                "Width": format_hz(burst.bandwidth_hz, 3),
                "SNR": f"{burst.snr_db:.0f} dB",
            }
            | ({"Hopper": "–" if pd.isna(burst.hopper) else str(burst.hopper)} if self.hoppers else {})
            for burst in self.bursts.head(self.most_rows).itertuples()
        ]

    def hop_rows(self, hopper: hops.Hopper) -> list[Row]:
        return [
            {
                "Slot" if hopper.slot_s else "Hop": f"{hop.slot:,}",
                "Start": f"{hop.start_s:.6f} s",
                "Channel": "missed" if hop.missed else str(hop.channel),
                "Offset" if self.offset else "Centre": "–"
                if hop.missed
                else self._at(hop.freq_hz, hopper.bandwidth_hz),
            }
            for hop in hopper.sequence.head(self.most_rows).itertuples()
        ]

    def said(self) -> dict[str, Any]:
        return {"bursts": self.bursts, "hoppers": [hopper.summary() for hopper in self.hoppers]}

    def _at(self, freq_hz: float, width_hz: float) -> str:
        return hop_wording.frequency(freq_hz, width_hz, offset=self.offset).replace("-", "−")

    def _past(self) -> str:
        if self.bursts.empty:
            return ""
        length_s = self.bursts["stop_s"] - self.bursts["start_s"]
        top = self.bursts.loc[self.bursts["snr_db"].idxmax()]
        others = int(self.bursts["hopper"].isna().sum())
        return (
            f"A typical burst lasted {format_s(length_s.median())} and was "
            f"{format_hz(self.bursts['bandwidth_hz'].median(), 3)} wide. The strongest came at "
            f"{format_s(top['start_s'])}, on {self._at(top['freq_hz'], top['bandwidth_hz'])}, "
            f"{top['snr_db']:.0f} dB over the noise."
        ) + (f" {counted(others, 'burst')} belonged to no hopper." if self.hoppers and others else "")


def listen(recording: Recording, band_hz: str | tuple[float, float] | None) -> Heard:
    log = spectra.of(recording)
    bursts = bandcast.bursts(recording)
    tunings = len({segment.center_hz for segment in recording.segments})
    size = int(np.clip(bursts.attrs["fft_size"], 256, 2048 if tunings <= 4 else 256))
    longest = max(segment.count for segment in recording.segments)
    while size > 64 and (stft.n_frames(recording.n_samples, size) < _LEAST_SWEEPS or longest < size):
        size //= 2
    # Means of a few frames calm the noise, and the greatest of those keeps a short burst in view.
    frames = -(-stft.n_frames(recording.n_samples, size) // min(_MOST_SWEEPS, waterfall.MOST_CELLS // size))
    fine = spectra.averaged(recording, size, min(frames, 8), peak_of=-(-frames // 8))
    if band_hz is not None:
        bursts = bursts[bursts["freq_hz"].between(*units.parse_range_hz(band_hz))].reset_index(drop=True)
    hoppers = hops.find(bursts)
    return Heard(recording, log, spectrum.within(fine, band_hz), hops.labelled(bursts, hoppers), hoppers)
