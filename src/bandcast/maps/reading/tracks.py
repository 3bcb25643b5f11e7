"""GPX tracks, and where a moving sensor was at each reading."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from bandcast.errors import BandcastError, warn
from bandcast.files import PathLike
from bandcast.io.source import sources
from bandcast.maps import geography, observations

_LONGEST_GAP_S = 60.0  # between fixes, unless the track is that sparse throughout
_PARKED_DEG = 2e-4  # loggers write nothing while they stand still


def placed(frame: pd.DataFrame, track: PathLike) -> pd.DataFrame:
    """The readings with the positions at which they were taken, less those that the track misses."""
    if not frame.attrs["utc"]:
        raise BandcastError(
            f"{frame.attrs['source']}: its times name no zone, and a GPX track is in UTC; "
            "give the zone with --timezone."
        )
    frame.attrs["files"] = [*frame.attrs["files"], str(track)]
    if frame.empty:
        return frame
    lat, lon = positions(track, frame["time"].to_numpy())
    return frame.assign(lat=lat, lon=lon).dropna(subset="lat")


def positions(path: PathLike, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes at UTC times. NaN before the track, after it and in its gaps."""
    fix_s, lat, lon = _fixes(Path(path))
    time_s, lon = observations.seconds(time), geography.unwrapped(lon)
    after = np.searchsorted(fix_s, time_s).clip(1, len(fix_s) - 1)
    gap_s = np.diff(fix_s)
    bridged = (gap_s <= max(_LONGEST_GAP_S, 3 * np.median(gap_s))) | (
        np.hypot(np.diff(lat), np.diff(lon)) < _PARKED_DEG
    )
    on_fix = np.minimum(abs(fix_s[after] - time_s), abs(fix_s[after - 1] - time_s)) < 1
    covered = on_fix | (bridged[after - 1] & (fix_s[0] <= time_s) & (time_s <= fix_s[-1]))
    if not covered.any():
        raise BandcastError(
            f"{path}: the track runs from {_text(fix_s[0])} to {_text(fix_s[-1])} UTC, and the readings from "
            f"{_text(time_s.min())} to {_text(time_s.max())}; is the time zone right?"
        )
    if not covered.all():
        warn(f"{path}: the track covers {covered.mean():.0%} of the readings; left out the others.")
    at_lat, at_lon = (np.where(covered, np.interp(time_s, fix_s, axis), np.nan) for axis in (lat, lon))
    return at_lat, geography.wrapped(at_lon)


def _fixes(path: Path) -> tuple[np.ndarray, ...]:
    """Seconds since 1970, rising, with their latitudes and longitudes."""
    try:
        roots = [ElementTree.fromstring(b"".join(source.chunks()).lstrip()) for source in sources(path)]
    except ElementTree.ParseError as error:
        raise BandcastError(f"{path}: this is not a GPX track ({error}).") from None
    points = [point for root in roots for point in root.iterfind(".//{*}trkpt")]
    timed = [(stamp.strip(), point) for point in points if (stamp := point.findtext("{*}time"))]
    try:
        degrees = np.array([[point.get("lat", ""), point.get("lon", "")] for _, point in timed], float)
        fix_s, first = np.unique(observations.seconds([stamp for stamp, _ in timed]), return_index=True)
    except ValueError as error:
        raise BandcastError(f"{path}: a track point has a bad position or time ({error}).") from None
    if len(fix_s) < 2:
        raise BandcastError(
            f"{path}: a track needs at least two points with times, and this has {len(fix_s)}."
        )
    if not (good := (abs(degrees) <= [90, 180]).all(1)).all():
        raise BandcastError(f"{path}: the position at {timed[good.argmin()][0]} is out of range.")
    return fix_s, *degrees[first].T


def _text(time_s: float) -> str:
    return str(np.datetime64(int(time_s), "s"))
