"""Networks as one vector of weights, run in batches of one size, so that one compiled program serves all."""

import os
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from platformdirs import user_cache_path

Net = TypeVar("Net")
Layout = tuple[Any, tuple[tuple[int, ...], ...]]  # a network's tree, and the shapes of its weights
_BATCH = 256


@cache
def use_disk_cache() -> None:
    """Keep compiled programs between runs, unless the user has made their own arrangement."""
    if jax.config.jax_compilation_cache_dir or not jax.config.jax_enable_compilation_cache:  # type: ignore[attr-defined]
        return
    folder = user_cache_path("bandcast") / "jax"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if jax.config.jax_persistent_cache_min_compile_time_secs == 1:  # type: ignore[attr-defined]
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)  # ours take under JAX's 1 s


def flatten(net: object) -> tuple[np.ndarray, Layout]:
    leaves, tree = jax.tree.flatten(net)
    return np.concatenate([np.ravel(leaf) for leaf in leaves]), (tree, tuple(leaf.shape for leaf in leaves))


def unflatten(weights: Any, layout: Layout) -> Any:
    tree, shapes = layout
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    parts = (np if isinstance(weights, np.ndarray) else jnp).split(weights, ends[:-1])
    return jax.tree.unflatten(tree, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)])


def rows(data: Any, index: np.ndarray) -> Any:
    """Some examples of a tree of arrays."""
    return jax.tree.map(lambda array: array[index], data)


def count(data: Any) -> int:
    return len(jax.tree.leaves(data)[0])


@partial(jax.jit, static_argnums=(0, 1))
def _call(function: Callable, layout: Layout, weights: jax.Array, batch: Any) -> Any:
    return function(unflatten(weights, layout), batch)


def apply(function: Callable[[Net, Any], Any], net: Net, data: Any) -> Any:
    """`function(net, data)` as NumPy arrays, for any number of examples along the first axis."""
    use_disk_cache()
    weights, layout = flatten(net)
    n = count(data)
    batches = (rows(data, np.arange(start, start + _BATCH).clip(max=n - 1)) for start in range(0, n, _BATCH))
    results = [_call(function, layout, weights, batch) for batch in batches]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n], *results)
