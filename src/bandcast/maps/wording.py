"""What the command and the page both say of a map."""

import numpy as np
import pandas as pd


def sensors(table: pd.DataFrame) -> str:
    """Such as "6 fixed sensors and 1 moving sensor", from `Model.sensors`."""
    counts = {"fixed": (~table["moving"]).sum(), "moving": table["moving"].sum()}
    return " and ".join(f"{n:,} {kind} sensor{'s' * int(n > 1)}" for kind, n in counts.items() if n)


def trust(errors: pd.DataFrame) -> str:
    """The errors of `leave_one_out` over all sensors. Quiet channels would flatter them, so stand apart."""

    def overall(prefix: str) -> str:
        rows = errors.dropna(subset=f"{prefix}rmse_db")
        square, cover = (
            np.average(values, weights=rows["readings"])
            for values in (rows[f"{prefix}rmse_db"] ** 2, rows[f"{prefix}cover80"])
        )
        return f"{square**0.5:.1f} dB (RMSE), and its 80% intervals hold {cover:.0%} of the readings"

    if not has_quiet(errors):
        return f"Where a sensor is left out, the map errs by {overall('')}."
    return (
        f"Where a sensor is left out, the map errs on the channels in use by {overall('in_use_')}. "
        f"With the quiet channels it errs by {overall('')}."
    )


def has_quiet(errors: pd.DataFrame) -> bool:
    """Whether the errors on the channels in use are known, and not just those on all."""
    return bool(
        errors["in_use_rmse_db"].notna().any() and not errors["in_use_rmse_db"].equals(errors["rmse_db"])
    )


TIMELESS = (
    "Only moving sensors measured, so the map shows each place as it was when they passed, and is the same "
    "for every time. A transmitter that was off then is missing from it."
)
