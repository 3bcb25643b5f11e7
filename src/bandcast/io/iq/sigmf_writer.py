"""Writing a recording, with bursts as its annotations, as a new SigMF pair.

inspectrum and IQEngine look for the samples under the metadata's own name, and read them from the first byte.
So the new metadata gets a data file of its own. It is a copy: writing to a link would alter the recording.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sigmf

from bandcast import files, progress
from bandcast.errors import BandcastError
from bandcast.io.iq.sigmf_meta import DATA, META, numbering_offset
from bandcast.recording import Recording

_VIEWABLE = {"cf32_le", "ci32_le", "ci16_le", "ci8", "cu8", "rf32_le", "ri16_le", "ri8", "ru8"}
_COPY_SAMPLES = 2**20
_OF_THE_OLD_FILE = {
    f"core:{key}"
    for key in (
        "dataset",
        "trailing_bytes",
        "sha512",
        "offset",
        "num_channels",
        "collection",
        "data_doi",
        "meta_doi",
    )
}


def check_new(path: files.PathLike) -> None:
    """Refuse, before any long work, a name that is taken. Metadata often holds a person's own annotations."""
    path = Path(path)
    if path.suffix != META:
        raise BandcastError(f"{path}: the name must end in {META}.")
    for target in (path, path.with_suffix(DATA)):
        files.check_output(target)
        if target.exists():
            raise BandcastError(
                f"{target}: it exists, and bandcast never replaces a SigMF file; choose a new name."
            )


def annotate(recording: Recording, bursts: pd.DataFrame | None, path: files.PathLike) -> None:
    """Save a copy of a recording as SigMF, with an annotation for each burst beside those that it had.

    Args:
        recording: From `open_recording`.
        bursts: A table from `bandcast.bursts`, or None. A burst that has a `channel` is labelled as a hop.
        path: The new .sigmf-meta file. Neither it nor its .sigmf-data may exist.
    """
    check_new(path)
    dtype = recording.raw(0, 1).dtype
    datatype = f"{'cr'[recording.real]}{dtype.kind}{8 * dtype.itemsize}" + "_le" * (dtype.itemsize > 1)
    as_stored = datatype in _VIEWABLE
    old = recording.stored.metadata if recording.stored else {}
    about = {k: v for k, v in old.get("global", {}).items() if k not in _OF_THE_OLD_FILE and v is not None}
    about |= {
        "core:datatype": datatype if as_stored else f"{datatype[0]}f32_le",
        "core:sample_rate": recording.rate_hz,
        "core:version": sigmf.__specification__,
    }
    annotations = _own_annotations(recording, old) + (
        [] if bursts is None else _annotations(recording, bursts)
    )
    metadata = {
        "global": about,
        "captures": _captures(recording),
        "annotations": sorted(annotations, key=_start),
    }
    with files.whole(path) as meta, files.whole(Path(path).with_suffix(DATA)) as data:
        meta.write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
        _copy(recording, data, as_stored=as_stored)


def _start(annotation: dict[str, Any]) -> int:
    return annotation["core:sample_start"]


def _captures(recording: Recording) -> list[dict[str, Any]]:
    captures = []
    for segment in recording.segments:
        capture: dict[str, Any] = {"core:sample_start": segment.first}
        if len(recording.segments) > 1:
            capture["core:global_index"] = round(segment.start_s * recording.rate_hz)
        if segment.center_hz is not None:
            capture["core:frequency"] = segment.center_hz
        if recording.start is not None and recording.timezone == "UTC":
            time = recording.start + np.timedelta64(round(segment.start_s * 1e9), "ns")
            capture["core:datetime"] = f"{np.datetime_as_string(time, 'us')}Z"
        captures.append(capture)
    return captures


def _own_annotations(recording: Recording, old: dict[str, Any]) -> list[dict[str, Any]]:
    """They stay on their samples and their signal, whatever the old numbering and centre were."""
    if not isinstance(old.get("annotations"), list):
        return []
    offset, kept = numbering_offset(old), []
    moved_hz = (recording.center_hz or 0) - (recording.stored.captures[0].center_hz or 0)
    for annotation in old["annotations"]:
        with suppress(KeyError, TypeError):  # one without a place cannot be shown
            edges = {
                key: annotation[key] + moved_hz
                for key in ("core:freq_lower_edge", "core:freq_upper_edge")
                if key in annotation
            }
            kept.append(annotation | edges | {"core:sample_start": max(_start(annotation) - offset, 0)})
    return kept


def _annotations(recording: Recording, bursts: pd.DataFrame) -> list[dict[str, Any]]:
    first, stop = (recording.sample_at(bursts[end].to_numpy(float)).tolist() for end in ("start_s", "stop_s"))
    return [
        {
            "core:sample_start": begin,
            "core:sample_count": max(end - begin, 1),
            "core:freq_lower_edge": burst["freq_hz"] - burst["bandwidth_hz"] / 2,
            "core:freq_upper_edge": burst["freq_hz"] + burst["bandwidth_hz"] / 2,
            "core:label": _label(burst),
            "core:comment": f"{burst['snr_db']:.1f} dB SNR",
            "core:generator": "bandcast",
        }
        for begin, end, burst in zip(first, stop, bursts.to_dict("records"), strict=True)
    ]


def _label(burst: dict[str, Any]) -> str:
    return (
        "burst" if pd.isna(burst.get("channel")) else f"hopper {burst.get('hopper', 1)} ch {burst['channel']}"
    )


def _copy(recording: Recording, target: Path, *, as_stored: bool) -> None:
    starts = range(0, recording.n_samples, _COPY_SAMPLES)
    with progress.task("Writing the samples", len(starts)) as advance, target.open("wb") as file:
        for first in starts:
            pairs = (
                recording.raw(first, _COPY_SAMPLES)
                if as_stored
                else recording.samples(first, _COPY_SAMPLES).view(np.float32).reshape(-1, 2)
            )
            file.write(pairs[:, : 2 - recording.real].astype(pairs.dtype.newbyteorder("<")).data)
            advance()
