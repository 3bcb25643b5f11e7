"""Flags in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bandcast import units

_NAMED = 5
_UNLESS_BASELINE = "They count as signals unless a scan with the input terminated (--baseline) shows them."


def sentences(table: pd.DataFrame) -> Iterator[str]:
    """One for each comb, and one for each other kind of evidence in a table of flags."""

    def some(texts: list[str]) -> str:
        return ", ".join(texts[:_NAMED]) + (
            f" and {len(texts) - _NAMED:,} more" if len(texts) > _NAMED else ""
        )

    def at(rows: pd.DataFrame) -> str:
        return some([units.format_hz(hz, 6) for hz in rows["freq_hz"].unique()])

    def sweeps(row: Any) -> str:
        return str(row.sweep) if row.sweeps == 1 else f"{row.sweep} to {row.sweep + row.sweeps - 1}"

    for spacing_hz, teeth in table.groupby("spacing_hz"):
        low, high = (units.format_hz(hz, 5) for hz in teeth["freq_hz"].iloc[[0, -1]])
        yield (
            f"Suspected receiver spurs: a comb of {len(teeth):,} steady lines every "
            f"{units.format_hz(spacing_hz, 4)}, from {low} to {high}. {_UNLESS_BASELINE}"
        )
    for (kind, evidence), rows in table[table["spacing_hz"].isna()].groupby(["kind", "evidence"]):
        when = some([sweeps(row) for row in rows.itertuples()])
        if evidence == "baseline":
            yield f"Receiver spurs, shown by the baseline and not counted as signals: {at(rows)}."
        elif evidence == "dc":
            yield (
                f"Suspected receiver spurs, in the middle of each hop, where a tuner's DC spike lies: "
                f"{at(rows)}. {_UNLESS_BASELINE}"
            )
        elif evidence == "clock":
            yield f"Suspected receiver spurs, on harmonics of an RTL-SDR's clock: {at(rows)}."
        elif evidence == "products":
            yield (
                f"Suspected overload: the signals at {at(rows)} lie where two strong ones mix (2a - b). "
                "Lower the gain: if the receiver makes them, they fall faster than the others."
            )
        elif kind == "gain step":
            steps = some([f"{sweeps(row)} ({row.size_db:+.0f} dB)" for row in rows.itertuples()])
            yield (
                f"Suspected gain steps: every bin moves alike in sweeps {steps}, counted from 0. "
                "A burst as wide as the band looks the same. If there was none, record at a fixed gain."
            )
        else:
            sign = (
                "levels stop at a ceiling"
                if evidence == "ceiling"
                else "the floor moves with a strong signal"
            )
            yield (
                f"Suspected overload: {sign} at {at(rows)}, in sweeps {when}, counted from 0. "
                "Other signals may be false or hidden there; lower the gain."
            )
