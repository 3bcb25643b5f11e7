"""How much `read` takes on. Everything that it reads is held in memory."""

from bandcast.errors import BandcastError

TEXT_BYTES = 8 * 2**30
LINE_BYTES = 128 * 2**20
EXPANSION = 200  # real logs compress 4 to 20 times
EXPANSION_FROM_BYTES = 32 * 2**20
SAMPLES_EXPANSION_FROM_BYTES = 2**30  # a short recording may be nearly all zeros
TRACE_BYTES = 64 * 2**20  # millions of points, where an analyser has thousands
METADATA_BYTES = 256 * 2**20
TUNINGS = 100_000
BINS = 50_000_000
CELLS = 1_000_000_000


def check(name: str, what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise BandcastError(f"{name}: it has more than {limit:,} {what}, the most that bandcast reads.")


def check_shape(name: str, sweeps: int, bins: int) -> None:
    check(name, "bins", bins, BINS)
    check(name, f"levels ({sweeps:,} sweeps of {bins:,} bins)", sweeps * bins, CELLS)
