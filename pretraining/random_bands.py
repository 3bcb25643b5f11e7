"""Random bands to pretrain on. They are meant to be varied, more than to be like any one receiver."""

import numpy as np
from scipy import signal, special

from bandcast.forecast.interface import Training
from bandcast.forecast.slots import Slots

DAY_S = 86400.0


class Scene:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.horizon = 12 if self.chance(0.75) else int(self.scale(13, 1000))
        self.by_day = self.chance(0.25)
        self.day = self.scale(24, 600)  # slots
        n = self.day * self.scale(3, 36) if self.by_day else self.scale(500, 3500)
        self.n = int(np.clip(n, 150, 7000) if self.chance(0.88) else self.scale(40, 500)) + 3 * self.horizon
        self.n_bins = 1 if self.chance(0.1) else int(self.scale(3, min(48, 60_000 / self.n)))
        self.slot, self.bin = np.arange(self.n), np.arange(self.n_bins)

    def chance(self, p: float) -> bool:
        return self.rng.random() < p

    def scale(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def wander(self, memory: float, columns: int = 1) -> np.ndarray:
        """(slot, column) of unit variance, rough or smooth."""
        keep, lead = np.exp(-1 / memory), min(int(2 * memory), 1500)
        values = self.rng.standard_normal((self.n + lead, columns))
        if self.chance(0.15):
            values *= np.exp(self.rng.normal(0, 1.2, values.shape) - 1.44)
        values = signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], values, axis=0)
        if self.chance(0.3):
            keep = np.exp(-3 / memory)
            values = signal.lfilter([1.15 * (1 - keep)], [1, -keep], values, axis=0)
        return values[lead:].clip(-5, 5)

    def restless(self) -> np.ndarray:
        """(slot,): wandering on several time scales at once."""
        shares = self.rng.dirichlet(np.ones(self.rng.integers(1, 4)))
        return sum(np.sqrt(share) * self.wander(self.scale(1, 1000))[:, 0] for share in shares)

    def daily(self) -> np.ndarray:
        days = self.slot / self.day + self.rng.random()
        shape = sum(
            self.rng.normal(0, k**-1.5) * np.cos(2 * np.pi * k * days + self.rng.uniform(0, 7))
            for k in (1, 2, 3, 4)
        )
        shape = shape / (shape.std() + 1e-6)
        if self.chance(0.3):
            shape = np.tanh(self.scale(1, 30) * (shape + self.rng.normal(0, 0.6)))
        if self.chance(0.4):
            shape = np.where(
                (days.astype(int) + self.rng.integers(7)) % 7 < 2,
                self.rng.random() * shape - self.rng.random(),
                shape,
            )
        return shape

    def runs(self, *typical: float, regular: bool = False) -> np.ndarray:
        """(slot,): the number of the run that each slot lies in. Runs take the typical lengths in turn."""
        shape = int(6 * self.n / sum(typical)) + 8, len(typical)
        kind = self.rng.random()
        if regular:
            factor = self.rng.lognormal(
                0, [self.scale(0.01, 0.5) if self.chance(0.8) else 1 for _ in typical], shape
            )
        elif kind < 0.35:
            factor = self.rng.exponential(1, shape)
        elif kind < 0.75:
            factor = self.rng.lognormal(0, self.rng.uniform(0.5, 1.8), shape)
        else:
            factor = 0.3 + self.rng.pareto(self.rng.uniform(0.9, 2), shape)
        ends = np.cumsum(np.ceil(factor * typical))
        return np.searchsorted(ends, self.slot + self.rng.uniform(0, min(ends[-1] / 3, 5 * sum(typical))))

    def sessions(self, shortest: float, longest: float) -> np.ndarray:
        on = self.scale(shortest, longest)
        return self.runs(on * self.scale(0.1, 30), on) % 2 == 1

    def activity(self) -> np.ndarray:
        """(slot,): whether a user is on."""
        rng, kind = self.rng, self.rng.choice(7, p=[0.15, 0.2, 0.13, 0.2, 0.1, 0.08, 0.14])
        if kind == 0:
            on = np.ones(self.n, bool)
        elif kind == 1:
            on = self.sessions(0.5, 100)
        elif kind == 2:
            on = self.runs(self.scale(0.7, 80), self.scale(1, 50), regular=True) % 2 == 1
        elif kind == 3:  # traffic whose load wanders
            load = rng.normal(-1.5, 1.5) + self.scale(0.5, 5) * self.restless()
            load = load + (self.scale(0.5, 4) * self.daily() if self.by_day else 0)
            luck = special.ndtr(self.wander(self.scale(0.2, 8))[:, 0])
            on = luck < special.expit(load)
        elif kind == 4:  # a beacon
            period = self.scale(2, 250)
            period = round(period) if self.chance(0.35) else period
            late = self.scale(0.01, 3) * self.wander(2000)[:, 0] + rng.normal(
                0, self.scale(0.01, 0.6), self.n
            )
            width = self.scale(0.6, 2) if self.chance(0.6) else period * rng.uniform(0.05, 0.6)
            on = (self.slot + late + rng.uniform(0, period)) % period < width
            on &= rng.random(self.n) < rng.choice([1, rng.uniform(0.4, 1)])
        elif kind == 5:
            on = rng.random(self.n) < self.scale(0.001, 0.5)
        else:  # bursts within sessions
            on = self.sessions(3, 150) & (self.runs(self.scale(0.2, 5), self.scale(0.4, 8)) % 2 == 1)
        if self.chance(0.25):
            on &= self.sessions(20, 1000)
        if self.by_day and self.chance(0.3):
            on &= self.daily() + self.scale(0.02, 1) * self.restless() > rng.normal(0, 0.6)
        if self.chance(0.1):  # it arrives or leaves
            on &= (self.slot > rng.uniform(0.4, 1) * self.n) == self.chance(0.7)
        return on

    def strength_db(self, on: np.ndarray) -> np.ndarray:
        """(slot,): a user's level over the noise."""
        rng = self.rng
        level_db = np.full(self.n, rng.uniform(-3, 25) if self.chance(0.65) else rng.uniform(20, 55))
        if self.chance(0.35):  # each burst has its own level
            level_db += rng.normal(0, self.scale(1, 10), self.n + 1)[np.cumsum(np.diff(on, prepend=False))]
        if self.chance(0.6):
            level_db += self.scale(0.3, 12) * self.restless()
        if self.chance(0.5):
            level_db += rng.normal(0, self.scale(0.3, 8), self.n)
        if self.chance(0.15):  # a few senders take turns
            turn, senders_db = (
                self.runs(self.scale(0.5, 60)),
                rng.normal(0, self.scale(2, 15), rng.integers(2, 6)),
            )
            level_db += rng.choice(senders_db, turn[-1] + 1)[turn]
        if self.chance(0.12):  # a turning antenna, or multipath
            angle = np.cumsum(np.exp(self.scale(0.002, 0.5) * self.wander(300)[:, 0])) / self.scale(1, 80)
            level_db += self.scale(2, 12) * np.log10(self.scale(0.003, 1) + np.sin(angle) ** 2)
        if self.by_day and self.chance(0.6):
            level_db += self.scale(0.5, 8) * self.daily()
        if self.chance(0.12):  # flares that rise from the noise and die away
            sparks = rng.random(self.n) < self.scale(0.003, 0.15) * np.exp(
                rng.uniform(0, 1.5) * self.restless()
            )
            flares_db = sparks * rng.exponential(self.scale(4, 20), self.n)
            flares_db = signal.lfilter([1], [1, -np.exp(-1 / self.scale(0.7, 20))], flares_db)
            level_db += 60 * np.tanh(flares_db / 60) - level_db.mean() - rng.uniform(0, 12)
        elif self.chance(0.1):  # a far sender that only good conditions bring in
            level_db += self.scale(5, 16) * self.restless() - level_db.mean() - rng.uniform(0, 18)
        if self.chance(0.2):  # passes
            length = self.scale(15, 1200)
            passes = np.zeros(self.n)
            for middle in rng.uniform(0, self.n, 1 + rng.poisson(min(self.n / length / 5, 10))):
                away = np.abs(self.slot - middle) / (length * rng.uniform(0.2, 0.6))
                passes = np.maximum(passes, rng.uniform(0.5, 1.2) * np.exp(-(away ** rng.uniform(1, 4))))
            level_db += (max(level_db.mean(), 0) + 20) * (passes - 1)
        return level_db.clip(-60, 75)

    def shape_db(self, narrow: bool) -> np.ndarray:
        """(slot or 1, bin): how a user's power spreads over the band."""
        rng = self.rng
        centre = np.full((1, 1), rng.integers(self.n_bins), float)
        if narrow or self.n_bins == 1:
            return np.where(self.bin == centre, 0.0, -200.0)
        if self.chance(0.08):
            centre = centre + self.scale(1, 10) * self.wander(self.scale(30, 1000))
        elif self.chance(0.12):
            turn = self.runs(self.scale(0.3, 20))
            centre = rng.integers(self.n_bins, size=turn[-1] + 1)[turn, None]
        beyond = (np.abs(self.bin - centre) - self.scale(0.3, 1.5 * self.n_bins)).clip(0)
        shape_db = -np.minimum(beyond * self.scale(0.5, 40), rng.uniform(15, 50) if self.chance(0.4) else 200)
        shape_db = shape_db + rng.normal(0, self.scale(0.1, 4), self.n_bins)
        if self.chance(0.35):
            group = self.bin // rng.integers(1, 6)
            shape_db = (
                shape_db + self.scale(0.5, 7) * self.wander(self.scale(0.2, 30), group[-1] + 1)[:, group]
            )
        return shape_db

    def measured_db(self, power: np.ndarray) -> tuple[np.ndarray, float]:
        """Signals and noise through a detector, and the spread of the noise alone."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.45:
            looks = rng.choice([1, 2, 4, self.scale(1, 30), self.scale(30, 3000)])
            noise = rng.standard_gamma(looks, power.shape) / looks
        elif kind < 0.7:  # a peak hold
            usual = self.scale(3, 20)
            noise = (1 + rng.gumbel(size=power.shape) / usual).clip(0.1)
        else:
            noise = np.exp(self.scale(0.01, 0.8) * rng.standard_normal(power.shape))
        if self.chance(0.2):
            noise = (noise + np.roll(noise, 1, axis=1)) / 2
        total = (1 + power) * noise if self.chance(0.55) else noise + power * noise ** rng.uniform(0, 0.6)
        return 10 * np.log10(total.clip(1e-6)), float(np.std(10 * np.log10(noise[:200].clip(1e-6))))

    def gain_db(self, power: np.ndarray) -> np.ndarray:
        rng, gain_db = self.rng, np.zeros((self.n, 1))
        if self.chance(0.35):
            gain_db += self.scale(0.03, 2) * self.restless()[:, None]
        if self.chance(0.15):
            turn = self.runs(self.scale(30, 1500))
            gain_db += rng.normal(0, self.scale(0.5, 8), turn[-1] + 1)[turn, None]
        if self.chance(0.1):
            gain_db += (rng.random((self.n, 1)) < self.scale(0.001, 0.05)) * rng.normal(3, 6)
        if self.chance(0.12):  # a strong signal, perhaps outside the band, overloads the receiver
            strong = power.max(1) if self.chance(0.5) else 10 ** (self.strength_db(self.slot > 0) / 10)
            knee = np.quantile(strong, rng.uniform(0.5, 0.98)) + 1
            gain_db += rng.uniform(-10, 10) * np.log10(1 + strong / knee)[:, None]
        if self.by_day and self.chance(0.4):
            gain_db += self.scale(0.1, 2) * self.daily()[:, None]
        if self.chance(0.15):
            gain_db = gain_db + self.scale(0.05, 2) * self.wander(self.scale(3, 1000), self.n_bins)
        return gain_db

    def draw(self) -> Training:
        rng, narrow = self.rng, self.chance(0.2)
        power = np.zeros((self.n, self.n_bins), np.float32)
        for _ in range(0 if self.chance(0.05) else int(self.scale(2, 14) if narrow else self.scale(1, 7))):
            on = self.activity()
            own = on * 10 ** (self.strength_db(on) / 10)
            power += own[:, None].astype(np.float32) * np.exp(0.23 * self.shape_db(narrow), dtype=np.float32)
        level_db, noise_db = self.measured_db(power)
        floor_db = rng.normal(0, self.scale(0.03, 2), self.n_bins) + rng.uniform(-100, -20)
        level_db = level_db + self.gain_db(power) + floor_db

        kind = rng.random()
        if kind < 0.5:
            threshold_db = floor_db + noise_db * rng.uniform(1.3, 4) + self.scale(0.01, 0.5)
        elif kind < 0.8:
            threshold_db = np.full(self.n_bins, floor_db.mean() + noise_db + self.scale(1, 15))
        else:
            threshold_db = np.full(self.n_bins, np.quantile(level_db[::5], rng.uniform(0.3, 0.99)))
        if self.chance(0.1):
            level_db = level_db.clip(floor_db.mean() + rng.uniform(-1, 3) * noise_db + self.scale(0.01, 5))
        if self.chance(0.04):
            level_db = level_db.clip(
                max=max(np.quantile(level_db[::5], rng.uniform(0.8, 1)), floor_db.max() + 10)
            )
        if self.chance(0.4):
            step_db = rng.choice([1, 1, 1, 0.5, 0.25, 0.1, 2])
            level_db = (level_db / step_db).round() * step_db

        kept = rng.random(self.n) >= (rng.uniform(0, 0.35) if self.chance(0.2) else 0)
        if self.chance(0.08):
            kept &= self.runs(self.scale(100, 1000), self.scale(3, 30)) % 2 == 0
        kept[:10] = True
        if self.chance(0.06):
            level_db[rng.random(level_db.shape) < self.scale(0.005, 0.5)] = np.nan
        step_s = DAY_S / self.day if self.by_day or self.chance(0.08) else 1.0
        slot = self.slot[kept]
        slots = Slots(
            level_db[kept].astype(np.float32), (slot + rng.uniform(0, 1e4)) * step_s, slot, step_s, self.bin
        )
        return Training(slots, threshold_db.astype(np.float32), self.horizon, 0)
