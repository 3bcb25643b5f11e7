"""The findings as rows of text."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bandcast import spectrum
from bandcast.advise.wording import percent
from bandcast.report.analysis import Findings
from bandcast.report.axes import Axes
from bandcast.report.wording import chance, channel_name, frequency
from bandcast.units import format_hz, format_s

MOST_SIGNALS = 500
Row = dict[str, str]


def picks(found: Findings) -> list[Row]:
    return [
        {
            "name": re.sub(r" (?=\w+\)$)", "\xa0", channel_name(pick)),  # a bracket wraps as a whole
            "width": f"{format_hz(pick.bandwidth_hz, 3)} wide" if pick.bandwidth_hz else "one bin",
            "role": ", as a backup" if getattr(pick, "role", "") == "backup" else "",
            "chance": "" if np.isnan(pick.p_clear) else chance(pick.p_clear),
            "busy": percent(pick.occupancy),
            "bound": percent(pick.occupancy_high),
            "reason": pick.reason,
        }
        for pick in found.picks.itertuples()
    ]


def planned(table: pd.DataFrame) -> list[Row]:
    return [
        {
            "Channel": channel.name,
            "Centre": format_hz(channel.freq_hz, 8),
            "Width": format_hz(channel.bandwidth_hz, 4),
            "Busy": percent(channel.occupancy) if channel.sweeps else "unknown",
            "95% interval": f"{percent(channel.low)} to {percent(channel.high)}" if channel.sweeps else "–",
            "Forecast busy": or_dash(channel.p_busy, percent),
        }
        for channel in table.head(MOST_SIGNALS).itertuples()
    ]


def signals(found: Findings, axes: Axes) -> list[Row]:
    """The strongest signals first, without the columns that the log cannot fill."""
    unit = spectrum.unit(found.log)
    spurs_hz = found.flags.query("kind == 'spur' and evidence != 'baseline'")["freq_hz"].to_numpy()
    bin_hz, rows = np.median(spectrum.bin_width_hz(found.log["freq"])), []
    for signal in found.signals.sort_values("peak_db", ascending=False).head(MOST_SIGNALS).itertuples():
        row = {
            "Centre": frequency(signal.freq_hz, signal.bandwidth_hz),
            "Width": or_dash(signal.bandwidth_hz or np.nan, lambda hz: format_hz(hz, 3)),
            "Over noise": or_dash(signal.snr_db, "{:.0f} dB".format),
            "Peak": or_dash(signal.peak_db, f"{{:.1f}} {unit}".format),
        }
        if unit == spectrum.BUSY:  # a table of 0 and 1 has no levels
            del row["Over noise"], row["Peak"]
        if found.log.sizes["time"] > 1:
            row |= {
                "Duty": percent(signal.duty),
                "Typically on": or_dash(signal.on_s, format_s),
                "Typically off": or_dash(signal.off_s, format_s),
                "First seen": axes.when((signal.first_seen - axes.start).total_seconds()),
                "Last seen": axes.when((signal.last_seen - axes.start).total_seconds()),
            }
        if spurs_hz.size:
            # A wide signal that happens to cover a spur is still a signal.
            alone = signal.bandwidth_hz <= 5 * bin_hz
            row["Flag"] = (
                "spur?" if alone and (abs(spurs_hz - signal.freq_hz) <= signal.bandwidth_hz / 2).any() else ""
            )
        rows.append(row)
    return rows


def scores(table: pd.DataFrame) -> list[Row]:
    """The models that ran. `failures` has the others."""
    unit = " dB" * (table.attrs["unit"] != spectrum.BUSY)
    return [
        {
            "Model": f"auto ({table.attrs['auto_chose']})" if score.model == "auto" else score.model,
            "Skill": or_dash(score.skill, lambda skill: f"{skill:+.1%}" if skill else "0%"),
            "RMSE": or_dash(score.rmse_db, f"{{:.2f}}{unit}".format),
            "CRPS": or_dash(score.crps_db, f"{{:.3f}}{unit}".format),
            "Brier": or_dash(score.brier, "{:.4f}".format),
            "False alarms": or_dash(score.false_alarms, percent),
            "Missed": or_dash(score.missed, percent),
            "80% interval held": or_dash(score.cover80, percent),
            "Time": or_dash(score.seconds, "{:.2f} s".format),
        }
        for score in table[~_failed(table)].itertuples()
    ]


def failures(table: pd.DataFrame) -> list[str]:
    return [f"{row.model} failed: {row.failure}" for row in table[_failed(table)].itertuples()]


def _failed(table: pd.DataFrame) -> pd.Series:
    return table["failure"].fillna("").astype(bool)


def or_dash(value: float, show: Callable[[Any], str]) -> str:
    return show(value).replace("-", "−") if np.isfinite(value) else "–"
