"""What the command and the page both say of a map."""

import numpy as np
import pandas as pd


def sensors(table: pd.DataFrame) -> str:
    """Such as "6 fixed sensors and 1 moving sensor", from `Model.sensors`."""
    counts = {"fixed": (~table["moving"]).sum(), "moving": table["moving"].sum()}
    return " and ".join(f"{n:,} {kind} sensor{'s' * int(n > 1)}" for kind, n in counts.items() if n)


def busy(threshold_db: np.ndarray, unit: str) -> str:
    low, high = (f"{level_db:.0f}" for level_db in (threshold_db.min(), threshold_db.max()))
    return f"Busy means above {low if low == high else f'{low} to {high}'} {unit}."


def trust(errors: pd.DataFrame) -> str:
    """The errors of `leave_one_out` over all sensors. Quiet channels would flatter them, so stand apart."""

    def overall(prefix: str) -> tuple[str, str]:
        rows = errors.dropna(subset=f"{prefix}rmse_db")
        square, cover = (
            np.average(values, weights=rows["readings"])
            for values in (rows[f"{prefix}rmse_db"] ** 2, rows[f"{prefix}cover80"])
        )
        return f"{square**0.5:.1f} dB", f"{cover:.0%}"

    error, cover = overall("")
    if not has_quiet(errors):
        return (
            f"Where readings are hidden, the map errs by {error} (RMSE), and its 80% intervals hold {cover}."
        )
    in_use_error, in_use_cover = overall("in_use_")
    return (
        f"Where readings are hidden, the map errs by {in_use_error} (RMSE) on the channels in use, and its "
        f"80% intervals hold {in_use_cover}. Over all channels, that is {error} and {cover}."
    )


def has_quiet(errors: pd.DataFrame) -> bool:
    """Whether the errors on the channels in use are known, and not just those on all."""
    return bool(
        errors["in_use_rmse_db"].notna().any() and not errors["in_use_rmse_db"].equals(errors["rmse_db"])
    )


TIMELESS = (
    "Only moving sensors measured, so the map shows each place as it was when they passed, and is the same "
    "for every time. A transmitter that was off on every pass is missing from it."
)
