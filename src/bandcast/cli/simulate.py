from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bandcast
from bandcast import files, progress
from bandcast.cli import _options, _output


class Scene(StrEnum):
    BAND = "band"
    HOPPING = "hopping"
    CITY = "city"


def simulate(
    scene: Annotated[
        Scene,
        Argument(help="band: a sweep log. hopping: IQ of a hopper. city: many sensors.", show_default=False),
    ],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="band: .csv, .csv.gz or .nc. hopping: .sigmf-meta. city: .csv or .parquet.",
        ),
    ],
    truth: Annotated[Path | None, Option(metavar="FILE", help="Also write what was on the air.")] = None,
    seed: _options.Seed = 0,
    sweeps: Annotated[int | None, Option(help="band, city: how many sweeps.")] = None,
    revisit: Annotated[
        str | None, Option(metavar="TIME", help="band, city: time between sweeps, such as 10s.")
    ] = None,
    band: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="band, city: the range, such as 433M:435M.")
    ] = None,
    bins: Annotated[int | None, Option(help="band, city: bins in a sweep.")] = None,
    users: Annotated[int | None, Option(help="band, city: transmitters that come and go.")] = None,
    daily: Annotated[float | None, Option(help="band: depth of their daily cycle, 0 to 1.")] = None,
    beacons: Annotated[int | None, Option(help="band: periodic transmitters.")] = None,
    carriers: Annotated[int | None, Option(help="Transmitters that never stop.")] = None,
    bursts: Annotated[int | None, Option(help="band: wideband bursts, one sweep long.")] = None,
    averages: Annotated[int | None, Option(help="band, city: FFTs averaged into each value.")] = None,
    drift: Annotated[float | None, Option(metavar="DB", help="band: wander of the noise floor.")] = None,
    sag: Annotated[float | None, Option(metavar="DB", help="band: loss at each hop's edges.")] = None,
    gaps: Annotated[int | None, Option(help="band, city: outages of each receiver.")] = None,
    sequence: Annotated[
        str | None,
        Option(
            metavar="LIST|FILE",
            help="hopping: channels such as 3,1,,4, a file with one a line, or a map such as logistic:3.9.",
        ),
    ] = None,
    hops: Annotated[
        int | None, Option(min=1, max=10**7, help="hopping: how many. A sequence repeats to fill them.")
    ] = None,
    channels: Annotated[int | None, Option(min=1, help="hopping: how many channels.")] = None,
    rate: Annotated[str | None, Option(metavar="HZ", help="hopping: the sample rate.")] = None,
    center: Annotated[str | None, Option(metavar="HZ", help="hopping: the centre frequency.")] = None,
    spacing: Annotated[str | None, Option(metavar="HZ", help="hopping: between channels.")] = None,
    bandwidth: Annotated[str | None, Option(metavar="HZ", help="hopping: of the signal.")] = None,
    dwell: Annotated[str | None, Option(metavar="TIME", help="hopping: on a channel, such as 5ms.")] = None,
    gap: Annotated[str | None, Option(metavar="TIME", help="hopping: silence between hops.")] = None,
    snr: Annotated[
        float | None, Option(metavar="DB", help="Signal over noise, in the channel. city: at 1 km.")
    ] = None,
    waveform: Annotated[str | None, Option(metavar="fsk|noise|tone", help="hopping: what is sent.")] = None,
    clutter: Annotated[
        str | None, Option(metavar="rayleigh|weibull|k", help="hopping: over half the band.")
    ] = None,
    clutter_db: Annotated[float | None, Option(metavar="DB", help="hopping: clutter over noise.")] = None,
    clutter_time: Annotated[
        str | None, Option(metavar="TIME", help="hopping: clutter comes and goes.")
    ] = None,
    interferers: Annotated[
        int | None, Option(help="hopping: senders of packets on fixed frequencies.")
    ] = None,
    sensors: Annotated[int | None, Option(help="city: receivers that stay put.")] = None,
    drivers: Annotated[int | None, Option(help="city: receivers that move.")] = None,
    roaming: Annotated[int | None, Option(help="city: users that move.")] = None,
    swing: Annotated[float | None, Option(metavar="DB", help="city: spread of their power control.")] = None,
    places: Annotated[int | None, Option(help="city: positions without a sensor, for --truth.")] = None,
    side: Annotated[float | None, Option(metavar="METRES", help="city: of its square.")] = None,
    exponent: Annotated[float | None, Option(help="city: of the path loss.")] = None,
    shadow: Annotated[float | None, Option(metavar="DB", help="city: spread of the shadowing.")] = None,
    fading: Annotated[float | None, Option(help="city: share of scattered power; 1 is Rayleigh.")] = None,
    offset: Annotated[
        float | None, Option(metavar="DB", help="city: spread of the receivers' gains.")
    ] = None,
    lost: Annotated[float | None, Option(help="band, city: share of the readings that is lost.")] = None,
) -> None:
    """Write a seeded scene with known truth. Zero switches an ingredient off."""
    files.check_output(output)
    if truth:
        files.check_output(truth)
        if truth.resolve() in (output.resolve(), output.with_suffix(".sigmf-data").resolve()):
            raise bandcast.BandcastError(f"{truth}: the scene and the truth need a file each.")
    of_sweeps = {
        "sweeps": sweeps,
        "revisit_s": revisit,
        "band_hz": band,
        "bins": bins,
        "users": users,
        "averages": averages,
        "gaps": gaps,
        "lost": lost,
    }
    of_band = {"daily": daily, "beacons": beacons, "bursts": bursts, "drift_db": drift, "sag_db": sag}
    of_city = {
        "sensors": sensors,
        "drivers": drivers,
        "roaming": roaming,
        "swing_db": swing,
        "places": places,
        "side_m": side,
        "exponent": exponent,
        "shadow_db": shadow,
        "fading": fading,
        "offset_db": offset,
    }
    of_hopping = {
        "sequence": sequence,
        "hops": hops,
        "channels": channels,
        "rate_hz": rate,
        "center_hz": center,
        "spacing_hz": spacing,
        "bandwidth_hz": bandwidth,
        "dwell_s": dwell,
        "gap_s": gap,
        "waveform": waveform,
        "clutter": clutter,
        "clutter_db": clutter_db,
        "clutter_s": clutter_time,
        "interferers": interferers,
    }
    own, write = {
        Scene.BAND: (of_sweeps | of_band, _band),
        Scene.HOPPING: (of_hopping, _hopping),
        Scene.CITY: (of_sweeps | of_city, _city),
    }[scene]
    options: dict[str, Any] = {**of_sweeps, **of_band, **of_hopping, **of_city}
    if any(value is not None and name not in own for name, value in options.items()):
        raise bandcast.BandcastError(f"An option belongs to another scene than {scene}; --help says which.")
    asked: dict[str, Any] = own | {"carriers": carriers, "snr_db": snr}
    write(output, truth, seed=seed, **{name: value for name, value in asked.items() if value is not None})


def _band(output: Path, truth: Path | None, **asked: Any) -> None:
    with progress.task("Simulating a band"):
        made = bandcast.simulate.band(**asked)
    bandcast.write(made["power_db"], output)
    if truth:
        bandcast.write(made["busy"], truth)
    print(f"Wrote {made.sizes['time']:,} sweeps of {made.sizes['freq']:,} bins to {output}")


def _city(output: Path, truth: Path | None, **asked: Any) -> None:
    for path in filter(None, [output, truth]):
        if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
            raise bandcast.BandcastError(f"{path}: a city is a table; name a .csv, .csv.gz or .parquet file.")
    with progress.task("Simulating a city"):
        made = bandcast.simulate.city(**asked)
    _write_readings(made.observations, output)
    if truth:
        _write_readings(made.truth, truth)
    print(f"Wrote {len(made.observations):,} readings of {len(made.sensors):,} sensors to {output}")


def _write_readings(table: Any, path: Path) -> None:
    """Through polars, which is many times as fast as pandas at this."""
    import gzip

    import polars as pl

    texts = {"site": table["site"].tolist()}
    frame = pl.DataFrame({name: texts.get(name, table[name].to_numpy()) for name in table})
    frame, name = frame.with_columns(pl.col("^.*_db$").round(2)), path.name.lower()
    with files.whole(path) as scratch:
        if name.endswith(".parquet"):
            frame.write_parquet(scratch)
        else:
            text = frame.write_csv(datetime_format="%Y-%m-%dT%H:%M:%S%.f", float_scientific=False).encode()
            scratch.write_bytes(gzip.compress(text, 3) if name.endswith(".gz") else text)


def _hopping(
    output: Path, truth: Path | None, sequence: str | None = None, hops: int | None = None, **asked: Any
) -> None:
    import numpy as np

    from bandcast.io import numbers

    if sequence is None:
        values = np.random.default_rng(asked["seed"]).integers(
            asked.setdefault("channels", 16), size=hops or 200
        )
    elif (name := sequence.partition(":")[0]) in bandcast.simulate.chaos.MAPS and not Path(sequence).exists():
        parameter = sequence.partition(":")[2] or None
        values = bandcast.simulate.chaotic(name, hops or 200, parameter=parameter, seed=asked["seed"])
    else:
        if truth:
            files.check_output(truth, [] if numbers.is_list(sequence) else [sequence])
        values = numbers.read(sequence)
    recording, sent = bandcast.simulate.hopping(np.resize(values, hops or len(values)), **asked)
    bandcast.annotate(recording, None, output)
    if truth:
        _output.emit("", sent, table=sent, as_json=False, output=truth)
    print(f"Wrote {recording.n_samples:,} samples with {(sent['kind'] == 'hop').sum():,} hops to {output}")
