"""Train the weights of the `pretrained` forecaster on simulated bands: python pretraining/pretrain.py OUT.npz

The defaults made the shipped weights. No measured log goes into them.
"""

import argparse
import multiprocessing

import numpy as np
from random_bands import Scene
from threadpoolctl import threadpool_limits

from bandcast.forecast.estimates import N_LEADS
from bandcast.forecast.interface import Examples
from bandcast.forecast.pretrained import cues, net
from bandcast.forecast.pretrained.rhythms import Rhythms

EXAMPLES_PER_SCENE, SCENES_PER_JOB, BATCH = 128, 100, 512
WIDTH, BLOCKS, PER_LEAD = 96, 2, 16


def lessons(seed: int) -> tuple[np.ndarray, ...]:
    """Examples from the later part of one scene, with the rhythms of its earlier part."""
    scene = Scene(seed)
    data, rng = scene.draw(), scene.rng
    n_fitted = int(len(data.slots) * rng.uniform(0.3, 0.75))
    origin = np.sort(rng.integers(n_fitted - 1, len(data.slots) - 1, EXAMPLES_PER_SCENE))
    # Lively channels teach more. The past alone tells them, or the network would learn to expect events.
    liveliness = (
        np.nan_to_num(data.level_db[:n_fitted] - np.fmin.reduce(data.level_db[:n_fitted])).std(0) + 0.3
    )
    channel = rng.choice(scene.n_bins, EXAMPLES_PER_SCENE, p=np.sqrt(liveliness) / np.sqrt(liveliness).sum())
    examples = Examples.at(data, origin, channel)
    given = cues.of(examples.past, Rhythms.find(data.first(n_fitted)))
    return given.summary, given.by_lead, *net.Targets.of(examples, given)


def job(first: int) -> list[np.ndarray]:
    with threadpool_limits(1):
        parts = zip(*map(lessons, range(first, first + SCENES_PER_JOB)), strict=True)
        return [np.concatenate(part).astype(np.float16) for part in parts]


def simulate(n_scenes: int) -> list:
    import jax.numpy as jnp

    with multiprocessing.get_context("spawn").Pool() as pool:
        jobs = [list(map(jnp.asarray, done)) for done in pool.imap(job, range(0, n_scenes, SCENES_PER_JOB))]
    return [jnp.concatenate(part) for part in zip(*jobs, strict=True)]


def start(n_inputs: int, n_by_lead: int) -> tuple[net.Trunk, net.Head]:
    rng = np.random.default_rng(0)

    def matrix(*shape: int, gain: float = 1.0) -> np.ndarray:
        return rng.normal(0, gain / np.sqrt(shape[-2]), shape).astype(np.float32)

    n_outputs = net.START + 1
    trunk = net.Trunk(
        matrix(n_inputs + 1, WIDTH, gain=0.5),
        matrix(BLOCKS, WIDTH + 1, 2 * WIDTH),
        matrix(BLOCKS, WIDTH, WIDTH, gain=0.3),
    )
    head = net.Head(
        np.tile(matrix(WIDTH + 1, PER_LEAD), N_LEADS),
        matrix(n_by_lead, PER_LEAD, gain=0.5),
        matrix(PER_LEAD, n_outputs, gain=0.05),
        matrix(WIDTH + 1, n_outputs, gain=0.05),
    )
    return trunk, head


def train(data: list, steps: int) -> dict[str, np.ndarray]:
    import jax
    import optax

    n_held = len(data[0]) // 80
    rate = optax.warmup_cosine_decay_schedule(0, 2e-3, steps // 50, steps, 1e-5)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, b2=0.99, weight_decay=0.05))

    def losses(weights: tuple[net.Trunk, net.Head], data: list, rows: jax.Array) -> jax.Array:
        summary, by_lead, *truth = (part[rows].astype(np.float32) for part in data)
        return net.losses(weights[1](weights[0](summary), by_lead), net.Targets(*truth)).mean(0)

    @jax.jit
    def run(state: tuple, data: list, keys: jax.Array) -> tuple:
        def step(state: tuple, key: jax.Array) -> tuple:
            weights, moments = state
            rows = jax.random.randint(key, (BATCH,), n_held, len(data[0]))
            slope = jax.grad(lambda weights: losses(weights, data, rows).sum())(weights)
            update, moments = optimiser.update(slope, moments, weights)
            return (optax.apply_updates(weights, update), moments), None

        state = jax.lax.scan(step, state, keys)[0]
        return state, losses(state[0], data, jax.numpy.arange(n_held))

    weights = start(data[0].shape[-1], data[1].shape[-1])
    state = weights, optimiser.init(weights)
    for keys in jax.random.split(jax.random.key(0), (20, steps // 20)):
        state, held_out = run(state, data, keys)
        print("held-out losses", held_out, held_out.sum(), flush=True)
    return {name: np.asarray(part, np.float16) for half in state[0] for name, part in half._asdict().items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--scenes", type=int, default=16_000)
    parser.add_argument("--steps", type=int, default=36_000)
    options = parser.parse_args()
    np.savez_compressed(options.output, **train(simulate(options.scenes), options.steps))
