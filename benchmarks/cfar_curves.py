"""Chart detection against SNR, and false alarms at a clutter edge, for each CFAR method beside theory.

    python benchmarks/cfar_curves.py -o cfar-curves.svg

The dots come from simulated IQ. The lines come from integrals that share no code with the detector.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from scipy import fft, optimize, signal, special, stats

import bandcast

COLOURS = {"ca": "#2f5fd0", "go": "#0b8457", "so": "#e2711d", "os": "#a23bb5"}
TRAIN, GUARD, CLUTTER_DB = 16, 2, 10.0
SIZE, STRIDE = 512, 4  # every fourth bin of a Hann FFT, so that cells are independent
EDGE = SIZE // STRIDE // 2
PLACES = np.arange(-24, 24)  # cells from the edge; 0 is the first in clutter
SNR_DB = np.arange(0, 17, 2)
_LEVELS = np.geomspace(1e-4, 300, 700)
_SHARES = (np.arange(200) + 0.5) / 200


def mean_below(z, cells, cluttered):
    """P(mean < z) for exponential cells, of which some hold clutter as well as noise."""
    power, total = 1 + 10 ** (CLUTTER_DB / 10), z * cells
    if cluttered in (0, cells):
        return special.gammainc(cells, total / (power if cluttered else 1))
    quiet = special.gammaincinv(cells - cluttered, _SHARES)
    return special.gammainc(cluttered, np.maximum(total[:, None] - quiet, 0) / power).mean(axis=1)


def estimate_below(z, method, left, right):
    """P(noise estimate < z), with so many cluttered cells on each side."""
    if method == "ca":
        return mean_below(z, 2 * TRAIN, left + right)
    if method == "os":
        loud = np.arange(left + right + 1)[:, None]
        among_loud = stats.binom.pmf(
            loud, left + right, stats.expon.cdf(z, scale=1 + 10 ** (CLUTTER_DB / 10))
        )
        enough = stats.binom.sf(np.ceil(1.5 * TRAIN) - 1 - loud, 2 * TRAIN - left - right, stats.expon.cdf(z))
        return (among_loud * enough).sum(axis=0)
    one, other = mean_below(z, TRAIN, left), mean_below(z, TRAIN, right)
    return one * other if method == "go" else one + other - one * other


def alarms(method, scale, density, left=0, right=0):
    """The chance that a cell whose power has this density exceeds `scale` times the estimate."""
    return np.trapezoid(
        density * estimate_below(_LEVELS / scale, method, left, right) * _LEVELS, np.log(_LEVELS)
    )


@cache
def multiple(method, pfa):
    return optimize.brentq(lambda scale: alarms(method, scale, np.exp(-_LEVELS)) - pfa, 1, 100)


def detection_theory(method, pfa, snr_db):
    densities = (2 * stats.ncx2.pdf(2 * _LEVELS, 2, 2 * 10 ** (db / 10)) for db in snr_db)
    return np.array([alarms(method, multiple(method, pfa), density) for density in densities])


def edge_theory(method, pfa):
    rates = []
    for place in PLACES:
        density = stats.expon.pdf(_LEVELS, scale=1 + 10 ** (CLUTTER_DB / 10) * (place >= 0))
        left, right = np.clip([place - GUARD, place + GUARD + TRAIN + 1], 0, TRAIN)
        rates.append(alarms(method, multiple(method, pfa), density, left, right))
    return np.array(rates)


def cells(recording, frames, first_bin):
    window = signal.windows.hann(SIZE, sym=False).astype(np.float32)
    parts = []
    for done in range(0, frames, 2048):
        samples = recording.samples((2 + done) * SIZE, min(2048, frames - done) * SIZE)  # two slots lead in
        parts.append(
            np.abs(fft.fftshift(fft.fft(samples.reshape(-1, SIZE) * window), 1)[:, first_bin::STRIDE]) ** 2
        )
    return np.concatenate(parts)


def hits(power, pfa):
    return {name: bandcast.cfar(power, name, train=TRAIN, guard=GUARD, pfa=pfa) for name in COLOURS}


def detection_measured(pfa, hops):
    """A steady tone hops over 33 cells, one FFT a hop. The SNR is over the noise in one Hann bin."""
    found = {name: [] for name in COLOURS}
    for seed, snr_db in enumerate(SNR_DB):
        channel = np.random.default_rng(seed).integers(33, size=hops)
        scene = bandcast.simulate.hopping(
            channel,
            seed=seed,
            rate_hz=SIZE,
            channels=33,
            spacing_hz=STRIDE,
            bandwidth_hz=1.5,
            dwell_s=1,
            snr_db=snr_db,
            waveform="tone",
        )
        for name, hit in hits(cells(scene.recording, hops, 0), pfa).items():
            found[name].append(hit[np.arange(hops), EDGE - 16 + channel].mean())
    return {name: np.array(rates) for name, rates in found.items()}


def edge_measured(pfa, frames):
    """The one hop comes after the last frame."""
    scene = bandcast.simulate.hopping(
        [*[None] * frames, 0], rate_hz=SIZE, dwell_s=1, clutter="rayleigh", clutter_db=CLUTTER_DB
    )
    power = cells(scene.recording, frames, STRIDE // 2)
    return {name: hit[:, EDGE + PLACES].mean(axis=0) for name, hit in hits(power, pfa).items()}


def panel(left, title, label, x_ticks, y_ticks, lines, dots):
    """One chart as SVG. `y_ticks` maps values to text; `lines` and `dots` map each method to (x, y)."""
    low, high = min(y_ticks), max(y_ticks)

    def at(x, y):
        return left + 350 * (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]), 270 - 220 * (y - low) / (
            high - low
        )

    yield f'<text x="{left}" y="36" font-weight="bold" fill="#1b2130">{title}</text>'
    yield f'<text x="{left + 175}" y="308" text-anchor="middle">{label}</text>'
    for x in x_ticks:
        yield f'<text x="{at(x, low)[0]:.0f}" y="288" text-anchor="middle">{x}</text>'
    for value, text in y_ticks.items():
        y = round(at(0, value)[1])
        yield f'<path d="M{left} {y}h350" stroke="#e2e6ec"/>'
        yield f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{text}</text>'
    for name, colour in COLOURS.items():
        line = " ".join(
            f"{x:.1f},{y:.1f}" for x, y in map(at, lines[name][0], np.maximum(lines[name][1], low))
        )
        marks = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in map(at, *dots[name]) if y < 270.5)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}"/>'
        yield f'<path d="{marks}" stroke="{colour}" stroke-width="4.5" stroke-linecap="round"/>'


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("cfar-curves.svg"))
    parser.add_argument("--pfa", type=float, default=1e-3)
    parser.add_argument("--frames", type=int, default=200_000, help="at the edge; each SNR gets a fiftieth")
    args = parser.parse_args()
    found, edge = detection_measured(args.pfa, args.frames // 50), edge_measured(args.pfa, args.frames)
    fine_db = np.linspace(0, 16, 33)
    should = {
        name: (detection_theory(name, args.pfa, fine_db), edge_theory(name, args.pfa)) for name in COLOURS
    }
    print("method  SNR for 90% (theory)  worst rate at the edge (theory)")
    for name, (detects, errs) in should.items():
        need_db, sure_db = (
            np.interp(0.9, *curve) for curve in [(found[name], SNR_DB), (detects[::4], SNR_DB)]
        )
        print(f"{name:6}  {need_db:.1f} dB ({sure_db:.1f})        {edge[name].max():.4f} ({errs.max():.4f})")
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 345" font-family="sans-serif" '
        'font-size="12" fill="#5c6577"><rect width="860" height="345" fill="white"/>',
        *panel(
            50,
            "Chance of detection",
            "SNR in one cell (dB)",
            [0, 4, 8, 12, 16],
            {y: f"{y:.0%}" for y in (0, 0.25, 0.5, 0.75, 1)},
            {name: (fine_db, should[name][0]) for name in COLOURS},
            {name: (SNR_DB, found[name]) for name in COLOURS},
        ),
        *panel(
            485,
            f"False alarms at the edge of clutter {CLUTTER_DB:g} dB over the noise",
            "Cells from the edge (clutter on the right)",
            [-24, -12, 0, 12, 24],
            {y: f"1e{y}" if y else "1" for y in range(-5, 1)},
            {name: (PLACES + 0.5, np.log10(should[name][1] + 1e-12)) for name in COLOURS},
            {name: (PLACES + 0.5, np.log10(edge[name] + 1e-12)) for name in COLOURS},
        ),
        *(
            f'<text x="{50 + 50 * i}" y="334" fill="{colour}">● {name.upper()}</text>'
            for i, (name, colour) in enumerate(COLOURS.items())
        ),
        f'<text x="260" y="334">Dots: measured. Lines: theory. pfa {args.pfa:g}; {TRAIN} training and '
        f"{GUARD} guard cells a side.</text></svg>\n",
    ]
    args.output.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
