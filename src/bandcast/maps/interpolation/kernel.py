"""A Gaussian process over the plane: its covariance, its fit by likelihood, and kriging with it."""

from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np

from bandcast.parallel import slices

BLOCK = 48  # points whose joint likelihood is taken at once
_PRIOR_SD = 1.5  # of the logarithm of each parameter; it decides only where the data are few
_LEAST_NUGGET = 1e-5  # keeps sensors that share a position from making the system singular
_PAIRS = 50_000  # of a point and a query at once, which then stay in the processor's cache
UNSEEN = 1e6  # as `share`: a point that only pads a block


class Blocks(NamedTuple):
    """Groups of points, padded to one size. Values have a mean near 0 and a variance near 1."""

    xy_m: np.ndarray  # (block, point, 2)
    value: np.ndarray  # (block, point)
    share: np.ndarray  # (block, point): 1 / the number of readings behind the value


@dataclass(frozen=True)
class Kernel:
    """rough·exp(-d/rough_m) + smooth·(1 + d/smooth_m)·exp(-d/smooth_m): shadowing, and path loss.

    A point adds `nugget` of its own, and `noise` that averages out over its readings.
    """

    rough: float
    rough_m: float
    smooth: float
    smooth_m: float
    nugget: float
    noise: float

    @classmethod
    def fit(cls, blocks: Blocks, span_m: float) -> Self:
        """Maximise the summed likelihoods of the blocks, by Newton steps with the average information."""
        prior = np.log([0.3, span_m / 20, 0.5, span_m / 6, 0.05, 0.1])
        apart_m, theta = distances_m(blocks.xy_m, blocks.xy_m), prior
        best, step = np.inf, np.zeros(6)
        for _ in range(20):
            trial = theta + step
            cost, slope, curvature = cls(*np.exp(trial).tolist())._likelihood(apart_m, blocks)
            cost += 0.5 * np.sum((trial - prior) ** 2) / _PRIOR_SD**2
            if not cost < best:
                step = step / 3
                continue
            best, theta, slope = cost, trial, slope + (trial - prior) / _PRIOR_SD**2
            step = -np.linalg.solve(curvature + np.eye(6) / _PRIOR_SD**2, slope)
            if -step @ slope < 0.5:
                break
            step /= max(1, abs(step).max() / 1.5)
        return cls(*np.exp(theta).tolist())

    @property
    def sill(self) -> float:
        return self.rough + self.smooth

    def between(self, apart_m: np.ndarray) -> np.ndarray:
        far = apart_m / self.smooth_m
        return self.rough * np.exp(apart_m / -self.rough_m) + self.smooth * (1 + far) * np.exp(-far)

    def with_own(self, covariance: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The covariances (..., point, point) with what each point adds alone."""
        covariance = covariance.astype(float)
        own = np.where(
            share < UNSEEN, self.nugget + _LEAST_NUGGET * (10 + self.sill) + self.noise * share, UNSEEN
        )
        np.einsum("...ii->...i", covariance)[...] += own
        return covariance

    def weights(self, xy_m: np.ndarray, share: np.ndarray, at_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's weights on all the points, and its error variance."""
        inverse = np.linalg.inv(self.with_own(self.between(distances_m(xy_m, xy_m)), share))
        weight, variance = np.zeros((len(at_m), len(xy_m)), np.float32), np.zeros(len(at_m))
        for part in slices(len(at_m), _PAIRS // len(xy_m)):
            target = self.between(distances_m(xy_m, at_m[part])).T.astype(float)
            weight[part], variance[part] = self._with_variance(target @ inverse, target)
        return weight, variance

    def own_weights(
        self, xy_m: np.ndarray, share: np.ndarray, at_m: np.ndarray, index: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `weights`, but each query has points of its own: `index` is (query, point)."""
        points, own = np.unique(index, return_inverse=True)
        if len(points) ** 2 < index.size * index.shape[1] / 2:  # queries that lie together share most pairs
            shared = self.with_own(self.between(distances_m(xy_m[points], xy_m[points])), share[points])
            system = shared.take(own[:, :, None] * len(points) + own[:, None])
        else:
            system = self.with_own(self.between(distances_m(xy_m[index], xy_m[index])), share[index])
        target = self.between(distances_m(xy_m[index], at_m[:, None])).astype(float)
        return self._with_variance(np.linalg.solve(system, target)[..., 0], target[..., 0])

    def _with_variance(self, weight: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weight, (self.sill - np.vecdot(weight, target)).clip(0) + self.nugget

    def _likelihood(self, apart_m: np.ndarray, blocks: Blocks) -> tuple[float, np.ndarray, np.ndarray]:
        """The negative log-likelihood, with its slope and curvature in the parameters' logarithms."""
        rough, rough_m, smooth, smooth_m, nugget, noise = astuple(self)
        near, far = apart_m / rough_m, apart_m / smooth_m
        first, fading = rough * np.exp(-near), smooth * np.exp(-far)
        parts = first, first * near, fading * (1 + far), fading * far**2
        system = self.with_own(parts[0] + parts[2], blocks.share)
        inverse = np.linalg.inv(system)
        alpha = np.matvec(inverse, blocks.value)
        cost = 0.5 * (np.linalg.slogdet(system)[1].sum() + np.vdot(alpha, blocks.value))
        real = blocks.share < UNSEEN
        own = nugget * real, noise * blocks.share * real
        moved = np.stack([*(np.matvec(part, alpha) for part in parts), *(part * alpha for part in own)], -1)
        diagonal = np.einsum("bii->bi", inverse)
        traces = [*(np.vdot(inverse, part) for part in parts), *(np.vdot(diagonal, part) for part in own)]
        slope = 0.5 * (np.array(traces) - np.einsum("bi,bip->p", alpha, moved))
        return float(cost), slope, 0.5 * np.einsum("bip,biq->pq", moved, inverse @ moved)


def distances_m(a_m: np.ndarray, b_m: np.ndarray) -> np.ndarray:
    """(..., a, b). Single precision is twice as fast, and exact enough relative to a nearby point."""
    origin_m = a_m[..., :1, :]
    a_m, b_m = (a_m - origin_m).astype(np.float32), (b_m - origin_m).astype(np.float32)
    east_m, north_m = (a_m[..., :, None, axis] - b_m[..., None, :, axis] for axis in range(2))
    return np.sqrt(east_m * east_m + north_m * north_m)
