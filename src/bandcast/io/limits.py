"""How much `read` takes on."""

from bandcast.errors import BandcastError

TEXT_BYTES = 2**40
LINE_BYTES = 128 * 2**20
EXPANSION = 200  # real logs compress 4 to 20 times
EXPANSION_FROM_BYTES = 32 * 2**20
SAMPLES_EXPANSION_FROM_BYTES = 2**30  # a short recording may be nearly all zeros
TRACE_BYTES = 64 * 2**20  # millions of points, where an analyser has thousands
METADATA_BYTES = 256 * 2**20
TUNINGS = 100_000
BINS = 50_000_000
LINES = 2_000_000_000
CELLS = 1_000_000_000  # in memory at once
_CELLS_PER_STORED = 200  # a log may be mostly gaps


def check(name: str, what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise BandcastError(f"{name}: it has more than {limit:,} {what}, the most that bandcast reads.")


def check_expansion(name: str, unpacked_bytes: int, packed_bytes: int, from_bytes: int) -> None:
    if unpacked_bytes > from_bytes:
        check(name, "times its size when unpacked", unpacked_bytes // packed_bytes, EXPANSION)


def check_shape(name: str, sweeps: int, bins: int, stored: int = 0) -> None:
    """A log that stays on disk may be larger, if as many levels or bytes as `stored` bear its size out."""
    check(name, "bins", bins, BINS)
    most = max(CELLS, _CELLS_PER_STORED * stored)
    check(name, f"levels ({sweeps:,} sweeps of {bins:,} bins)", sweeps * bins, most)


def check_loaded(name: str, sweeps: int, bins: int) -> None:
    if sweeps * bins > CELLS:
        raise BandcastError(
            f"{name}: {sweeps:,} sweeps of {bins:,} bins are too many to hold in memory, as this needs; "
            "choose a part with --start, --stop or --band."
        )
