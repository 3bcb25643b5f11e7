"""Detection on sweeps with NumPy and scipy.ndimage."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy import ndimage

from suite.peers import tables

TRAIN, GUARD = 16, 2


def cfar_go(power):
    """`scipy.ndimage.uniform_filter1d`."""
    mean = ndimage.uniform_filter1d(power, TRAIN, axis=-1)
    reach = GUARD + TRAIN // 2
    return power > 10 * np.maximum(np.roll(mean, reach, -1), np.roll(mean, -reach - 1, -1))


def cfar_os(power):
    """`scipy.ndimage.rank_filter`."""
    footprint = np.ones((1, 2 * (TRAIN + GUARD) + 1), bool)
    footprint[0, TRAIN:-TRAIN] = False
    return power > 10 * ndimage.rank_filter(power, 3 * TRAIN // 2 - 1, footprint=footprint)


def noise_floor(frame):
    """pandas medians along each axis, and `ndimage.median_filter`."""
    low_db, middle_db = frame.quantile([0.1587, 0.5]).to_numpy()
    shape_db = np.minimum(middle_db, ndimage.median_filter(middle_db, 31) + 1)
    drift_db = ndimage.median_filter((frame - middle_db).median(axis=1), 9)
    return (shape_db + drift_db[:, None]).astype("float32"), np.median(middle_db - low_db)


def busy(frame):
    """pandas medians and a Gaussian threshold, which misses its false-alarm rate."""
    floor_db, spread_db = noise_floor(frame)
    return frame > floor_db + NormalDist().inv_cdf(1 - 1e-3) * spread_db


def occupancy(frame):
    """pandas medians, a threshold and a binomial interval."""
    share = busy(frame).mean()
    error = 1.96 * np.sqrt(share * (1 - share) / len(frame))
    return pd.DataFrame({"occupancy": share, "low": share - error, "high": share + error})


def signals(frame):
    """pandas medians, a threshold and `ndimage.label`."""
    is_busy, level_db = busy(frame).to_numpy(), frame.to_numpy()
    boxes = ndimage.binary_opening(is_busy, np.ones((1, 2)))
    rows = []
    for (columns,) in ndimage.find_objects(ndimage.label(boxes.mean(0) > 0.005)[0]):
        on, freq_hz = boxes[:, columns].any(1), frame.columns.to_numpy()[columns]
        seen, n_spells = frame.index[on], ndimage.label(on)[1]
        peak_db = level_db[on, columns].max(1)
        timing = on.mean(), on.sum() / n_spells, (~on).sum() / n_spells, seen[0], seen[-1]
        rows.append((freq_hz.mean(), np.ptp(freq_hz), np.median(peak_db), peak_db.max(), *timing))
    names = "freq_hz bandwidth_hz level_db peak_db duty on off first_seen last_seen"
    return pd.DataFrame(rows, columns=names.split())


def flags(frame):
    """pandas medians and `ndimage` filters."""
    floor_db, spread_db = noise_floor(frame)
    over_db = frame.to_numpy() - floor_db[0]
    steady = np.percentile(over_db, 5, axis=0) > 3 * spread_db
    spurs = steady & ~ndimage.binary_opening(steady, np.ones(3))
    lift_db = np.median(over_db, axis=1)
    steps = abs(np.diff(ndimage.median_filter(lift_db, 9))) > 2
    return frame.columns[spurs], frame.index[1:][steps], frame.index[lift_db > 6]


def _changes(a, b):
    before, after = (signals(frame).assign(at_hz=lambda table: table["freq_hz"]) for frame in (a, b))
    match = {"on": "freq_hz", "direction": "nearest", "tolerance": 50e3}
    kept, came = pd.merge_asof(before, after, **match), pd.merge_asof(after, before, **match)
    changed = abs(kept["level_db_x"] - kept["level_db_y"]) > 3
    parts = {"gone": kept[kept["at_hz_y"].isna()], "new": came[came["at_hz_y"].isna()]}
    return pd.concat(parts | {"changed": kept[changed]})


def compare(frame):
    """pandas medians, `ndimage.label` and `merge_asof`."""
    return _changes(frame[: len(frame) // 2], frame[len(frame) // 2 :])


def occupancy_script(scan_csv):
    """pandas and scipy.ndimage: occupancy and signals."""
    frame = tables.rtl_power(scan_csv)
    print(occupancy(frame).to_string(), signals(frame).to_string())


def compare_script(scan_csv, later_csv):
    """pandas and scipy.ndimage."""
    print(_changes(tables.rtl_power(scan_csv), tables.rtl_power(later_csv)).to_string())
