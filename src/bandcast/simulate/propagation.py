"""What lies between a transmitter and a receiver: distance, shadows and fading."""

from dataclasses import dataclass

import numpy as np

_NEAR_M = 30.0  # the height of a mast: no receiver gets closer
_WAVES = 400
_PIECE = 4096


@dataclass(frozen=True)
class Shadows:
    """A nearly Gaussian field for each transmitter, of variance 1 and correlation exp(-distance / reach).

    It is a sum of plane waves, so that it has a value at any position, whichever others are asked for.
    """

    per_m: np.ndarray  # (transmitter, 2, wave)
    phase: np.ndarray  # (transmitter, wave)

    @classmethod
    def draw(cls, rng: np.random.Generator, transmitters: int, reach_m: float) -> "Shadows":
        # The spectrum of an exponential correlation in the plane is a two-dimensional Cauchy law.
        per_m = rng.normal(size=(transmitters, 2, _WAVES)) / np.abs(
            rng.normal(size=(transmitters, 1, _WAVES))
        )
        return cls(per_m / reach_m, rng.uniform(0, 2 * np.pi, (transmitters, _WAVES)))

    def at(self, xy_m: np.ndarray) -> np.ndarray:
        """(position, transmitter)."""
        field = np.zeros((len(xy_m), len(self.phase)))
        for start in range(0, len(xy_m), _PIECE):
            part = slice(start, start + _PIECE)
            for index, (per_m, phase) in enumerate(zip(self.per_m, self.phase, strict=True)):
                field[part, index] = np.cos((xy_m[part] @ per_m + phase).astype(np.float32)).sum(1)
        return field * np.sqrt(2 / _WAVES)


def path_loss_db(ground_m: np.ndarray, exponent: float) -> np.ndarray:
    """The loss beyond that at 1 km."""
    return 10 * exponent * np.log10(np.hypot(ground_m, _NEAR_M) / np.hypot(1000, _NEAR_M))


def fading(rng: np.random.Generator, shape: tuple[int, ...], scattered: float) -> np.ndarray:
    """Rician power gains of mean 1. `scattered` is the share of the power outside the direct ray."""
    real, imaginary = np.sqrt(scattered / 2) * rng.standard_normal((2, *shape), np.float32)
    return (np.sqrt(1 - scattered) + real) ** 2 + imaginary**2
