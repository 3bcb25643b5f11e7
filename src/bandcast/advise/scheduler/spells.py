"""How long each channel stays free and busy, learnt slot by slot from whichever cells were sensed.

A channel is an alternating renewal process: a spell that has lasted `age` slots ends with a chance of its
own, the hazard. A filter keeps the chances of each state and age through the slots that nobody sensed, and
expectation-maximisation over each block of slots learns the hazards.
"""

import numpy as np

FREE, BUSY = 0, 1
LEADS = 8  # slots that `outlook` reaches past the coming one

# Young spells are counted exactly. Older ones pass through ever wider classes, and stay in the last.
_WIDTHS = np.r_[np.ones(32), 1.25 ** np.arange(1, 21)]
_ONWARD = np.r_[1 / _WIDTHS[:-1], 0]
_EVERY_AGE = np.ones(len(_WIDTHS))  # a product with this is the quickest sum
_BLOCK = 48
_COUNTED_BLOCK = 192
_MOST_MISSED = 0.02  # of a channel's slots, for its spells to be counted and not inferred
_MEMORY = 4000  # slots
_FIRST_HAZARD = 0.1
_PRIOR_ENDS = 2.0
_APART = np.abs(np.subtract.outer(*2 * [np.arange(len(_WIDTHS))]))
_SMOOTHERS = [np.ones(_APART.shape), *((1 - _APART / reach).clip(0) for reach in (9, 3))]


class Spells:
    """Arrays are (channel, state, age). `belief` is about the coming slot."""

    def __init__(self, n_channels: int) -> None:
        shape = n_channels, 2, len(_WIDTHS)
        self.ends, self.lasted = np.zeros(shape), np.zeros(shape)
        self.belief = np.broadcast_to(_WIDTHS * (1 - _FIRST_HAZARD) ** _WIDTHS.cumsum(), shape).copy()
        self.belief /= self.belief.sum((1, 2), keepdims=True)
        self._block: list[tuple[np.ndarray, np.ndarray]] = []
        self._n_slots = 0
        self.adopt(np.full(shape, _FIRST_HAZARD))

    def adopt(self, hazard: np.ndarray) -> None:
        self.hazard = hazard
        self.early_hazard = hazard[:, FREE, :LEADS].mean(1)  # of a young free spell
        self.novelty = 1 / np.sqrt(1 + self.ends.sum((1, 2)))
        self._stays = (1 - hazard) * (1 - _ONWARD)
        # Flat arrays are quicker to shift by one age, and nothing leaves the last class for the next row.
        self._ages = ((1 - hazard) * _ONWARD).ravel()[:-1]
        busy = [np.broadcast_to(np.array([[0.0], [1.0]]), hazard.shape)]
        for _ in range(LEADS):
            busy.append(self._earlier(busy[-1]))
        self._busy_after = np.stack(busy[1:], axis=-1)

    @property
    def p_busy(self) -> np.ndarray:
        return np.vecdot(self.belief[:, BUSY], _EVERY_AGE)

    def outlook(self) -> np.ndarray:
        """(channel, state, lead): the chance of that state in the coming slot, and of being busy after it."""
        return (self.belief[:, :, None] @ self._busy_after)[:, :, 0]

    def hear(self, excess_db: np.ndarray) -> None:
        """Move on by a slot, given its levels over the threshold: NaN where it was not sensed."""
        possible = np.ones((len(excess_db), 2))
        possible[:, FREE], possible[:, BUSY] = ~(excess_db > 0), ~(excess_db <= 0)
        scale = (possible / np.vecdot(np.vecdot(self.belief, _EVERY_AGE), possible)[:, None])[..., None]
        now = self.belief * scale
        self._block.append((now, scale))
        self._n_slots += 1
        if len(self._block) > _BLOCK:
            self._learn()
        self.belief = np.multiply(now, self._stays, order="C")  # so that `ravel` is a view
        self.belief.ravel()[1:] += now.ravel()[:-1] * self._ages
        self.belief[:, ::-1, 0] += np.vecdot(now, self.hazard)

    def hear_history(self, excess_db: np.ndarray) -> np.ndarray:
        """Take in the first slots, (slot, channel), and return the `p_busy` that was expected of each."""
        expected = np.empty(excess_db.shape, np.float32)
        missed = np.isnan(excess_db)
        few_missed = missed.cumsum(0, np.int32).max(1) <= _MOST_MISSED * np.arange(len(missed))
        known = np.flatnonzero(few_missed & ~missed.any(1)).max(initial=0)
        if known < _COUNTED_BLOCK:
            known = 0
        else:
            self._count(excess_db[: known + 1], expected)
            self.hear(excess_db[known])
            known += 1
        for slot in range(known, len(excess_db)):
            expected[slot] = self.p_busy
            self.hear(excess_db[slot])
        return expected

    def _count(self, excess_db: np.ndarray, expected: np.ndarray) -> None:
        """Where next to nothing was missed, states and ages are known, and there is nothing to infer.

        Fills `expected`, and leaves `belief` sure of the last slot. A missed slot is like the one before.
        """
        slot, channel = np.arange(len(excess_db), dtype=np.int32)[:, None], np.arange(excess_db.shape[1])
        busy = np.take_along_axis(excess_db > 0, np.maximum.accumulate(slot * ~np.isnan(excess_db)), 0)
        begins = np.diff(busy, axis=0, prepend=busy[:1])
        age = slot - np.maximum.accumulate(slot * begins)
        age_class = np.searchsorted(_WIDTHS.cumsum()[:-1], slot[:, 0], "right")
        expected[0], start = 0.5, 0
        while (end := min(start + np.clip(start, _BLOCK, _COUNTED_BLOCK), len(busy) - 1)) > start:
            now, later = slice(start, end), slice(start + 1, end + 1)
            cell = (2 * channel + busy[now]) * len(_WIDTHS) + age_class[age[now]]
            expected[later] = abs(busy[now] - self.hazard.take(cell))
            for sums, cells in (self.lasted, cell.ravel()), (self.ends, cell[begins[later]]):
                sums *= 1 - (end - start) / _MEMORY
                sums += np.bincount(cells, minlength=sums.size).reshape(sums.shape)
            self.hazard, start = self._hazard(), end
        self.adopt(self.hazard)
        self.belief[:], self._n_slots = 0, start
        self.belief[channel, busy[-1].astype(int), age_class[age[-1]]] = 1

    def _earlier(self, later: np.ndarray) -> np.ndarray:
        """The expectation of `later`, from each state and age a slot before."""
        earlier = np.add(self._stays * later, self.hazard * later[:, ::-1, :1], order="C")
        earlier.ravel()[:-1] += self._ages * later.ravel()[1:]
        return earlier

    def _learn(self) -> None:
        # What was counted under early, poor hazards has to fade fast.
        kept = 1 - max(_BLOCK / _MEMORY, min(2 * _BLOCK / self._n_slots, 0.3))
        ends, fit = np.zeros_like(self.ends), np.ones_like(self.ends)
        self.lasted *= kept
        for (now, _), (_, scale) in zip(self._block[-2::-1], self._block[:0:-1], strict=True):
            later = fit * scale
            fit = self._earlier(later)
            ends += now * later[:, ::-1, :1]
            self.lasted += now * fit
        self.ends = kept * self.ends + ends * self.hazard
        self._block = self._block[-1:]
        self.adopt(self._hazard())

    def _hazard(self) -> np.ndarray:
        """Each estimate leans on a coarser one: of all ages, then of ever nearer ones."""
        hazard = (self.ends.sum((0, 2), keepdims=True) + 1) / (self.lasted.sum((0, 2), keepdims=True) + 10)
        for smoother, prior in zip(_SMOOTHERS, (0.5, _PRIOR_ENDS, _PRIOR_ENDS), strict=True):
            ends, lasted = (
                (sums.reshape(-1, len(_WIDTHS)) @ smoother).reshape(sums.shape)
                for sums in (self.ends, self.lasted)
            )
            hazard = (ends + prior) / (lasted + prior / hazard)
        return hazard.clip(1e-7, 0.999)
