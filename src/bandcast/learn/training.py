"""Training on JAX."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.learn import batches, compiled, deadline, rotation
from bandcast.learn.compiled import Layout, Net

# The loss of each cell of a batch, and its weight: 0 masks a cell, whose target must still be finite.
Loss = Callable[[Any, Any], tuple[jax.Array, jax.Array]]

_CLIP, _ADAM = optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.98)
_ROUND = 40  # steps between looks at the validation loss
_LEAST_GAIN = 2e-3


# Each program holds hundreds of memory mappings, and a long search would pass Linux's limit on them.
@lru_cache(maxsize=24)
def _compiled_step(loss: Loss, layout: Layout, _batch_shapes: tuple) -> Callable[..., tuple]:
    # Compiling small networks with more care takes longer than it saves.
    return jax.jit(partial(_step, loss, layout), compiler_options={"xla_backend_optimization_level": 1})


def _step(
    loss: Loss, layout: Layout, state: tuple, batch: Any, settings: jax.Array, kept: Any, axes: Any
) -> tuple:
    weights, average, moments, scatter = state
    rate, decay, pull = settings

    def objective(weights: jax.Array) -> jax.Array:
        cells, weight = loss(compiled.unflatten(weights, layout), batch)
        return jnp.sum(cells * weight) / jnp.maximum(jnp.sum(weight), 1e-9)

    gradient = _CLIP.update(jax.grad(objective)(weights), optax.EmptyState())[0]
    update, moments = _ADAM.update(rotation.turned(gradient, layout, axes), moments)
    weights = weights - rate * (rotation.turned(update, layout, axes, back=True) * kept + decay * weights)
    return weights, average + pull * (weights - average), moments, rotation.gather(scatter, gradient, layout)


def _level_then_falling(done: float) -> float:
    return min(1, 0.1 + 2 * (1 - done))


def mean_loss(loss: Loss, data: Any) -> Callable[[Any], float]:
    """A network's loss on all of `data`, for `validate`."""

    def score(net: Any) -> float:
        cells, weight = loss(net, data)
        return float((cells * weight).sum() / max(float(weight.sum()), 1e-9))

    return score


def train(
    net: Net,
    loss: Loss,
    data: Any,
    *,
    steps: int,
    seed: int,
    validate: Callable[[Net], float] | None = None,
    patience: int = 2,
    batch_size: int = 128,
    rate: float = 5e-3,
    decay: float = 0.1,
    mask: Net | None = None,
    prepare: Callable[[Any, np.random.Generator], Any] | None = None,
    schedule: Callable[[float], float] = _level_then_falling,
    rotate: bool = False,
) -> Net:
    """AdamW on `data`, a tree of arrays with examples along the first axis; the weights are averaged.

    With `validate`, training stops after `patience` rounds without a gain and returns the best network seen,
    which may be the one given. The result depends on `seed`, and on the clock only under a `deadline`.
    `mask` is a network of ones, with zeros for the pruned links, which then learn nothing.
    `prepare` turns the rows of `data` into a batch, with whatever is drawn anew for each step.
    `schedule` gives the share of `rate` from the share of the steps that are done.
    `rotate` runs Adam along the gradients' principal axes, for fits that must be precise; it takes no `mask`.
    """
    compiled.use_disk_cache()
    weights, layout = compiled.flatten(net)
    moments = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), jax.eval_shape(_ADAM.init, weights))
    scatter = rotation.start(layout) if rotate else {}
    state, axes = jax.device_put(((weights, weights, moments, scatter), rotation.principal(scatter)))
    kept = jax.device_put(np.float32(1) if mask is None else compiled.flatten(mask)[0])
    rng = np.random.default_rng(seed)
    plan = batches.paced(compiled.count(data), batch_size, steps, schedule, rng)
    one_step = _compiled_step(
        loss, layout, tuple((batch_size, *rows.shape[1:]) for rows in jax.tree.leaves(data))
    )
    least, stale = validate(net) if validate else np.inf, 0
    with progress.task("Training", -(-steps // _ROUND)) as advance:
        for _ in range(0, steps, _ROUND):
            for step, rows, share in islice(plan, _ROUND):
                batch = compiled.rows(data, rows)
                batch = prepare(batch, rng) if prepare else batch
                settings = np.array([rate * share, decay, max(0.03, 5 / (step + 9))], np.float32)
                state = one_step(state, batch, settings, kept, axes)
            advance()
            average = np.asarray(state[1])
            if not np.isfinite(average).all():
                raise BandcastError("Training diverged: the weights are no longer finite.")
            latest = compiled.unflatten(average, layout)
            score = validate(latest) if validate else -np.inf
            stale = 0 if not validate or score < least - _LEAST_GAIN * abs(least) else stale + 1
            if score <= least:
                net, least = latest, score
            if stale >= patience or deadline.passed():
                break
            if rotate:
                state, axes = _realigned(state, layout, axes)
    return net


def _realigned(state: tuple, layout: Layout, axes: Any) -> tuple[tuple, Any]:
    """New axes, and the momentum along them."""
    moments, scatter, axes = jax.device_get((*state[2:], axes))
    momentum = rotation.turned(moments.mu, layout, axes, back=True)
    axes = rotation.principal(scatter)
    momentum = rotation.turned(momentum, layout, axes)
    # The mean squares are of the old axes. Where they are too small for the new, a step would be wild.
    moments = moments._replace(mu=momentum, nu=np.maximum(moments.nu, momentum**2))
    return jax.device_put(((*state[:2], moments, state[3]), axes))
