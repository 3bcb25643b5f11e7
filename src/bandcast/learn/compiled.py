"""What keeps compilation short: a network as one vector of weights, and a cache on disk."""

import os
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from platformdirs import user_cache_path

Net = TypeVar("Net")
Layout = tuple[Any, tuple[tuple[int, ...], ...]]  # a network's tree, and the shapes of its weights
_CACHE_BYTES = 500_000_000


@cache
def use_disk_cache() -> None:
    """Keep compiled programs between runs, unless the user has made their own arrangement."""
    if jax.config.jax_compilation_cache_dir or not jax.config.jax_enable_compilation_cache:  # type: ignore[attr-defined]
        return
    folder = user_cache_path("bandcast") / "networks"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    if os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # Only with a limit does JAX lock the folder; without, one process can read what another half wrote.
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        if jax.config.jax_persistent_cache_min_compile_time_secs == 1:  # type: ignore[attr-defined]
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)  # ours take under JAX's 1 s


def flatten(net: object) -> tuple[np.ndarray, Layout]:
    leaves, tree = jax.tree.flatten(net)
    return np.concatenate([np.ravel(leaf) for leaf in leaves]), (tree, tuple(leaf.shape for leaf in leaves))


def unflatten(weights: Any, layout: Layout) -> Any:
    tree, shapes = layout
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    parts = weights.__array_namespace__().split(weights, ends[:-1])
    return jax.tree.unflatten(tree, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)])


def filled(blank: Net, weights: np.ndarray) -> Net:
    """A network like `blank` with these weights."""
    return unflatten(weights, flatten(blank)[1])


def rows(data: Any, index: np.ndarray) -> Any:
    """Some examples of a tree of arrays."""
    return jax.tree.map(lambda array: array[index], data)


def count(data: Any) -> int:
    return len(jax.tree.leaves(data)[0])
