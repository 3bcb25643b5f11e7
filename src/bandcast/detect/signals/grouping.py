"""Which bins belong to one signal, judged by when they are busy and by their levels."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bandcast.detect.masks import in_runs, per_row

_VALLEY_DB = 5.0


@dataclass
class Cells:
    """What the detector saw, as (freq, time) arrays, so that a group of bins is one block of memory."""

    excess_db: np.ndarray
    seen: np.ndarray
    on: np.ndarray
    clearly_on: np.ndarray  # too far above the threshold for a neighbouring bin to be off by chance


@dataclass
class Group:
    """Bins `first` up to `stop`. While its `lead` bins are on, it hides the signals `under` it."""

    first: int
    stop: int
    lead: np.ndarray | None = None
    under: list["Group"] = field(default_factory=list)  # narrower signals, whose bins say nothing of this one

    @property
    def bins(self) -> slice:
        return slice(self.first, self.stop)


def band_wide(cells: Cells) -> tuple[slice, slice, np.ndarray] | None:
    """Any bursts that light much of the band: their usual bins, their widest, and their sweeps."""
    count = per_row(cells.on)
    idle = count < 0.9 * per_row(cells.seen)
    n_on, n_seen = (mask[idle].sum(0, np.int32) for mask in (cells.on, cells.seen))
    lit = n_on > 0.6 * np.maximum(n_seen, idle.sum() / 2)
    lit |= in_runs(cells.on, max(int(0.45 * len(idle)), 16))[idle].any(0)
    if not lit.any():
        return None
    during, chances = cells.on[:, lit].sum(1), cells.seen[:, lit].sum(1)
    # Many users who happen to be on together leave no bins that are busy only then.
    own = idle & (during > 0) & (during >= 0.5 * (count - 0.01 * cells.on.shape[1]))
    if (own & (during >= 0.6 * chances)).sum() < max(0.15 * idle.sum(), 2):
        return None
    first, last = np.flatnonzero(idle & (during > 0) & (during >= 0.6 * chances))[[0, -1]]
    stretch = np.cumsum((during == 0) & (chances > 0))
    reached = np.r_[first, last, np.flatnonzero(own & np.isin(stretch, stretch[[first, last]]))]
    return slice(first, last + 1), slice(reached.min(), reached.max() + 1), lit


def split(
    cells: Cells, active: np.ndarray, touching: np.ndarray, level_db: np.ndarray, spread_db: float
) -> list[Group]:
    """Group the active bins. `touching[i]` says that bin i + 1 begins where bin i ends."""
    off = cells.seen & ~cells.on
    upper, lower = per_row(cells.clearly_on[1:] & off[:-1]), per_row(cells.clearly_on[:-1] & off[1:])
    either = per_row(cells.on[1:] | cells.on[:-1])
    # Levels that scatter widely, as those of a single FFT do, fade in one bin and not in the next.
    alike = upper + lower <= (0.05 + 0.025 * spread_db) * either
    # Pulses that a sweep catches now in one bin and now in the next: both come and go together.
    alike |= (_correlation(cells) > 0.3) & (abs(upper - lower) <= 0.1 * either)
    joined = active[1:] & active[:-1] & touching & alike
    edges = np.r_[0, np.flatnonzero(~joined) + 1, len(active)]
    groups = [Group(first, stop) for first, stop in pairwise(edges) if active[first]]
    groups = _absorb_skirts(_join_faint(groups, cells, touching), cells, touching, level_db)
    depth_db = _VALLEY_DB + 4 * spread_db / np.sqrt(cells.on.shape[1])
    groups = [part for group in groups for part in _split_carriers(group, cells, level_db, depth_db)]
    return _join_underneath(groups, cells)


def core(group: Group, on: np.ndarray) -> np.ndarray:
    """The group's bins that are busy at least half as often as its busiest."""
    count = on[group.bins].sum(1)
    for inner in group.under:
        count[inner.first - group.first : inner.stop - group.first] = -1
    return group.first + np.flatnonzero(2 * count >= count.max())


def _correlation(cells: Cells) -> np.ndarray:
    """Of each bin's schedule with the next bin's."""
    n = np.maximum(per_row(cells.seen[1:] & cells.seen[:-1]), 1)
    upper, lower = per_row(cells.on[1:] & cells.seen[:-1]) / n, per_row(cells.on[:-1] & cells.seen[1:]) / n
    both = per_row(cells.on[1:] & cells.on[:-1]) / n
    return (both - upper * lower) / np.sqrt(upper * (1 - upper) * lower * (1 - lower)).clip(1e-12)


def _schedule(group: Group, cells: Cells) -> np.ndarray:
    return cells.on[core(group, cells.on)].mean(0) >= 0.3


def _implies(one: np.ndarray, other: np.ndarray) -> bool:
    return (one & other).sum() >= 0.85 * one.sum()


def _join_faint(groups: list[Group], cells: Cells, touching: np.ndarray) -> list[Group]:
    """A signal that barely reaches the threshold does so in patches, which lie close and are on together."""
    kept: list[Group] = []
    faint_before = None
    for group in groups:
        faint = cells.clearly_on[group.bins].sum() < 0.1 * cells.on[group.bins].sum()
        schedule = _schedule(group, cells)
        if faint and faint_before is not None:
            last = kept[-1]
            near = group.first - last.stop <= 2 + min(last.stop - last.first, 8)
            together = (schedule & faint_before).sum() > 0.5 * max(schedule.sum(), faint_before.sum())
            if near and together and touching[last.stop - 1 : group.first].all():
                group = Group(kept.pop().first, group.stop)
        kept.append(group)
        faint_before = schedule if faint else None
    return kept


def _absorb_skirts(
    groups: list[Group], cells: Cells, touching: np.ndarray, level_db: np.ndarray
) -> list[Group]:
    """A skirt is weaker than the signal beside it, is on only with it, and fades away from it."""

    def is_skirt(skirt: Group, body: Group, outward: int) -> bool:
        levels_db = level_db[skirt.bins][::outward]
        if levels_db.max() >= level_db[body.bins].max():
            return False
        faint = cells.clearly_on[skirt.bins].sum() < 0.5 * cells.on[skirt.bins].sum()
        counts = cells.on[skirt.bins].sum(1)[::outward]
        fading = np.median(counts[len(counts) // 2 :]) < 0.6 * counts[0]
        # The skirts that the body has taken do not count, or each would let it take a wider one.
        narrow = len(levels_db) <= 2 * (np.ptp(core(body, cells.on)) + 1)
        skirt_on, body_on = _schedule(skirt, cells), _schedule(body, cells)
        if not (skirt_on.any() and _implies(skirt_on, body_on)):
            return False
        # Beside a signal that is always on, any neighbour is on only with it.
        if fading or not narrow or faint or body_on.mean() > 0.7:
            return bool(fading or (faint and narrow))
        body_db, skirt_db = (
            np.fmax.reduce(cells.excess_db[part.bins][:, skirt_on]) for part in (body, skirt)
        )
        return bool(np.mean(body_db > skirt_db + _VALLEY_DB) > 0.85)

    kept: list[Group] = []
    for group in groups:
        while (
            kept
            and kept[-1].stop == group.first
            and touching[group.first - 1]
            and (is_skirt(group, kept[-1], 1) or is_skirt(kept[-1], group, -1))
        ):
            group = Group(kept.pop().first, group.stop)
        kept.append(group)
    return kept


def _split_carriers(group: Group, cells: Cells, level_db: np.ndarray, depth_db: float) -> list[Group]:
    """Stations that never stop share one schedule, so only a valley between them tells them apart."""
    if (cells.on[group.bins].sum(1) < 0.9 * cells.seen[group.bins].sum(1)).all():
        return [group]
    edges, peak_db, valley = [group.first], -np.inf, group.first
    for index in range(group.first, group.stop):
        if min(peak_db, level_db[index]) - level_db[valley] >= depth_db:
            edges.append(valley + 1)
            peak_db = -np.inf
        if level_db[index] > peak_db:
            peak_db, valley = level_db[index], index
        elif level_db[index] < level_db[valley]:
            valley = index
    return [Group(first, stop) for first, stop in pairwise([*edges, group.stop])]


def _join_underneath(groups: list[Group], cells: Cells) -> list[Group]:
    """One schedule on both sides of busier groups is one wide signal that passes under them."""
    schedules = [_schedule(group, cells) for group in groups]
    taken = set()
    for index, (group, schedule) in enumerate(zip(groups, schedules, strict=True)):
        if index in taken or not 0 < schedule.sum() < 0.9 * cells.seen[group.bins].any(0).sum():
            continue
        above = []
        for later in range(index + 1, len(groups)):
            if groups[later].first != groups[later - 1].stop or not _implies(schedule, schedules[later]):
                break
            if not _implies(schedules[later], schedule):
                above.append(groups[later])
                continue
            taken.add(later)
            group.lead = core(group, cells.on) if group.lead is None else group.lead
            group.stop, group.under = groups[later].stop, above.copy()
    return [group for index, group in enumerate(groups) if index not in taken]
