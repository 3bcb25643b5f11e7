from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

import bandcast
from bandcast import files, progress
from bandcast.cli import _options as opt
from bandcast.cli import _output

app = Typer(no_args_is_help=True, help="Write a seeded scene with known truth.")

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Write the scene to this file.")]
Truth = Annotated[Path | None, Option(metavar="FILE", help="Also write what was on the air.")]
Carriers = Annotated[int | None, Option(help="Transmitters that never stop.")]
Snr = Annotated[float | None, Option(metavar="DB", help="Signal over noise, in its channel.")]
_sweeps = opt.bundle(
    "sweeping",
    sweeps=Annotated[int | None, Option(help="How many sweeps.")],
    revisit_s=Annotated[str | None, Option("--revisit", metavar="TIME", help="Between sweeps, such as 10s.")],
    band_hz=Annotated[str | None, Option("--band", metavar="LOW:HIGH", help="The range, such as 433M:435M.")],
    bins=Annotated[int | None, Option(help="Bins in a sweep.")],
    users=Annotated[int | None, Option(help="Transmitters that come and go.")],
    carriers=Carriers,
    averages=Annotated[int | None, Option(help="FFTs averaged into each value.")],
    gaps=Annotated[int | None, Option(help="Outages of each receiver.")],
    lost=Annotated[float | None, Option(help="The share of the readings that is lost.")],
)


@app.command()
@_sweeps
def band(
    output: Output,
    sweeping: dict[str, Any],
    truth: Truth = None,
    seed: opt.Seed = 0,
    snr: Snr = None,
    daily: Annotated[float | None, Option(help="The depth of the users' daily cycle, 0 to 1.")] = None,
    beacons: Annotated[int | None, Option(help="Periodic transmitters.")] = None,
    bursts: Annotated[int | None, Option(help="Wideband bursts, one sweep long.")] = None,
    drift: Annotated[float | None, Option(metavar="DB", help="The wander of the noise floor.")] = None,
    sag: Annotated[float | None, Option(metavar="DB", help="The loss at each hop's edges.")] = None,
) -> None:
    """Simulate a sweep log, as .csv, .csv.gz or .nc. Zero switches an ingredient off."""
    files.check_outputs([output, truth])
    asked = _typed(snr_db=snr, daily=daily, beacons=beacons, bursts=bursts, drift_db=drift, sag_db=sag)
    with progress.task("Simulating a band"):
        made = bandcast.simulate.band(seed, **sweeping, **asked)
    bandcast.write(made["power_db"], output)
    if truth:
        bandcast.write(made["busy"], truth)
    print(f"Wrote {made.sizes['time']:,} sweeps of {made.sizes['freq']:,} bins to {output}")


@app.command()
def hopping(
    output: Output,
    truth: Truth = None,
    seed: opt.Seed = 0,
    sequence: Annotated[
        str | None,
        Option(
            metavar="LIST|FILE",
            help="Channels such as 3,1,,4, a file with one a line, or a map such as logistic:3.9.",
        ),
    ] = None,
    hops: Annotated[int | None, Option(min=1, max=10**7, help="How many. A sequence repeats.")] = None,
    channels: Annotated[int | None, Option(min=1, help="How many channels.")] = None,
    rate: Annotated[str | None, Option(metavar="HZ", help="The sample rate.")] = None,
    center: Annotated[str | None, Option(metavar="HZ", help="The centre frequency.")] = None,
    spacing: Annotated[str | None, Option(metavar="HZ", help="Between channels.")] = None,
    bandwidth: Annotated[str | None, Option(metavar="HZ", help="Of the signal.")] = None,
    dwell: Annotated[str | None, Option(metavar="TIME", help="On a channel, such as 5ms.")] = None,
    gap: Annotated[str | None, Option(metavar="TIME", help="Silence between hops.")] = None,
    snr: Snr = None,
    waveform: Annotated[str | None, Option(metavar="fsk|noise|tone", help="What is sent.")] = None,
    clutter: Annotated[str | None, Option(metavar="rayleigh|weibull|k", help="Over half the band.")] = None,
    clutter_db: Annotated[float | None, Option(metavar="DB", help="Clutter over noise.")] = None,
    clutter_time: Annotated[str | None, Option(metavar="TIME", help="Clutter comes and goes.")] = None,
    interferers: Annotated[int | None, Option(help="Senders of packets on fixed frequencies.")] = None,
    carriers: Carriers = None,
) -> None:
    """Simulate IQ of a frequency hopper, as .sigmf-meta."""
    import numpy as np

    from bandcast.io import numbers
    from bandcast.simulate.chaos import MAPS

    files.check_outputs([output, output.with_suffix(".sigmf-data"), truth])
    if sequence is None:
        channels = channels or 16
        values = np.random.default_rng(seed).integers(channels, size=hops or 200)
    elif (name := sequence.partition(":")[0]) in MAPS and not Path(sequence).exists():
        values = bandcast.simulate.chaotic(
            name, hops or 200, parameter=sequence[len(name) + 1 :] or None, seed=seed
        )
    else:
        files.check_output(truth, [] if numbers.is_list(sequence) else [sequence])
        values = numbers.read(sequence)
    asked = _typed(
        channels=channels,
        rate_hz=rate,
        center_hz=center,
        spacing_hz=spacing,
        bandwidth_hz=bandwidth,
        dwell_s=dwell,
        gap_s=gap,
        snr_db=snr,
        waveform=waveform,
        clutter=clutter,
        clutter_db=clutter_db,
        clutter_s=clutter_time,
        interferers=interferers,
        carriers=carriers,
    )
    recording, sent = bandcast.simulate.hopping(np.resize(values, hops or len(values)), seed=seed, **asked)
    bandcast.annotate(recording, None, output)
    if truth:
        _output.emit("", sent, table=sent, as_json=False, output=truth)
    print(f"Wrote {recording.n_samples:,} samples with {(sent['kind'] == 'hop').sum():,} hops to {output}")


@app.command()
@_sweeps
def city(
    output: Output,
    sweeping: dict[str, Any],
    truth: Truth = None,
    seed: opt.Seed = 0,
    snr: Annotated[float | None, Option(metavar="DB", help="Signal over noise at 1 km.")] = None,
    sensors: Annotated[int | None, Option(help="Receivers that stay put.")] = None,
    drivers: Annotated[int | None, Option(help="Receivers that move.")] = None,
    roaming: Annotated[int | None, Option(help="Users that move.")] = None,
    swing: Annotated[float | None, Option(metavar="DB", help="The spread of their power control.")] = None,
    places: Annotated[int | None, Option(help="Positions without a sensor, for --truth.")] = None,
    side: Annotated[float | None, Option(metavar="METRES", help="Of the city's square.")] = None,
    exponent: Annotated[float | None, Option(help="Of the path loss.")] = None,
    shadow: Annotated[float | None, Option(metavar="DB", help="The spread of the shadowing.")] = None,
    fading: Annotated[float | None, Option(help="The share of scattered power; 1 is Rayleigh.")] = None,
    offset: Annotated[float | None, Option(metavar="DB", help="The spread of the receivers' gains.")] = None,
) -> None:
    """Simulate a city of sensors, as .csv, .csv.gz or .parquet. Zero switches an ingredient off."""
    files.check_outputs([output, truth])
    for path in filter(None, [output, truth]):
        if not path.name.lower().endswith((".csv", ".csv.gz", ".parquet")):
            raise bandcast.BandcastError(f"{path}: a city is a table; name a .csv, .csv.gz or .parquet file.")
    asked = _typed(
        snr_db=snr,
        sensors=sensors,
        drivers=drivers,
        roaming=roaming,
        swing_db=swing,
        places=places,
        side_m=side,
        exponent=exponent,
        shadow_db=shadow,
        fading=fading,
        offset_db=offset,
    )
    with progress.task("Simulating a city"):
        made = bandcast.simulate.city(seed, **sweeping, **asked)
    _write_readings(made.observations, output)
    if truth:
        _write_readings(made.truth, truth)
    print(f"Wrote {len(made.observations):,} readings of {len(made.sensors):,} sensors to {output}")


def _typed(**options: Any) -> dict[str, Any]:
    """Those that the user gave; the library holds the defaults."""
    return {name: value for name, value in options.items() if value is not None}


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
