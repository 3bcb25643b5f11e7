"""How fast the networks train, on simulated bands: python benchmarks/training.py [pytorch|claims|genetic]

`pytorch` needs `torch`. It gives the same `lstm-2d`, batches and optimiser to both, and first checks that
their losses and gradients agree. `claims` times `lstm` and `mlp`, and the LSTMs with and without their MLP.
`genetic` gives the validation loss against wall time, with and without the genetic algorithm.
"""

import sys
from collections.abc import Callable
from time import perf_counter

import jax
import numpy as np
import pandas as pd
from suite.clock import best_s

import bandcast
from bandcast.forecast.fitting import threshold_for
from bandcast.forecast.horizon import pace
from bandcast.forecast.interface import Training
from bandcast.forecast.networks import lstm_2d, windows
from bandcast.forecast.slots import Slots
from bandcast.learn import bank, compiled
from bandcast.learn.evolution import evolve
from bandcast.learn.threads import one_blas_thread
from bandcast.learn.training import mean_loss, train

STEPS, RATE = 40, 1e-2


def scene(n_channels: int, seed: int = 7):
    users = max(1, n_channels // 16)
    return bandcast.simulate.band(seed=seed, bins=n_channels, users=users, beacons=1, carriers=1)["power_db"]


def prepared(n_channels: int, seed: int = 0):
    """A new `lstm-2d`, its lessons for training and for validation, and its batch size."""
    log = scene(n_channels, 7 + seed)
    training = Training(Slots.of(log, *pace(log, 12)), threshold_for(log, None, 1e-3), 12, seed)
    model = lstm_2d.Lstm2d(np.zeros(0), lstm_2d.Lstm2d.SETTINGS["width"].default, *windows.usual(training))
    earlier, later = model.lessons(training)
    return model.net(later[0], seed), earlier, later, lstm_2d.batch_size(n_channels)


def step_ms(net, loss, lessons, size: int) -> float:
    return best_s(lambda: train(net, loss, lessons, steps=STEPS, seed=0, batch_size=size)) / STEPS * 1e3


def torch_loss(net, given, truth):
    import torch
    from torch.nn import functional

    cell, (n_origins, n_channels) = net.bank.common, given.slots.shape[:2]
    weight = torch.cat([cell.from_input, cell.from_hidden]) + bank._OWN * torch.cat(
        [net.bank.own_weight[..., :3], net.bank.own_weight[..., 4:]], -1
    ).transpose(1, 2)
    bias = cell.bias + bank._OWN * net.bank.own_weight[:, None, :, 3]
    p_i, p_f, p_o = cell.peephole[:, None, None] + bank._OWN * net.bank.own_peephole.transpose(2, 3)
    h = c = torch.zeros(n_channels, n_origins, cell.peephole.shape[1])
    for x in given.slots.permute(2, 1, 0, 3).contiguous():
        i, f, g, o = torch.baddbmm(bias, torch.cat([x, h], -1), weight).chunk(4, -1)
        c = torch.addcmul(
            torch.addcmul(f, p_f, c).sigmoid() * c, torch.addcmul(i, p_i, c).sigmoid(), g.tanh()
        )
        h = torch.addcmul(o, p_o, c).sigmoid() * c.tanh()
    h = h.transpose(0, 1)
    band = h.reshape(n_origins, 1, -1) @ net.to_band / n_channels * net.from_band
    padded = functional.pad(h, (0, 0, 1, 1))
    x = torch.cat([h, padded[:, :-2], padded[:, 2:], band, given.side], -1)
    first, second, last = net.mlp.layers
    x = (x @ first.weight + first.bias).relu()
    out = (x + (x @ second.weight + second.bias).relu()) @ last.weight + last.bias

    running, shapes, deciles = map(torch.tensor, (windows._RUNNING, windows._SHAPES, windows._DECILES))
    out = out.unflatten(-1, (7, -1)) @ running
    to_usual, of_last, mean, odds = out[..., :4, None, :].unbind(-3)
    recent, usual = given.recent[..., None], given.usual[..., None]
    mixed = recent + (usual - recent) * (0.3 + to_usual) + of_last * given.last[..., None]
    miss = truth.level[..., None, :] - mixed[..., 1:, :] - shapes[..., 0].T @ out[..., 4:, :]
    crps = 2 * (miss * (deciles - (miss < 0).float())).mean(-2)
    square = 10 * ((1 + (truth.level - mixed[..., 0, :] - mean[..., 0, :]) ** 2 / 32).sqrt() - 1)
    busy = functional.binary_cross_entropy_with_logits(
        given.odds + 4 * odds[..., 0, :], truth.busy, reduction="none"
    )
    return ((truth.stake * (crps + square) + busy) * truth.seen).sum() / truth.seen.sum()


def beside_pytorch(n_channels: int) -> dict[str, float]:
    import torch

    net, lessons, _, size = prepared(n_channels)
    twin = jax.tree.map(lambda weights: torch.tensor(weights, requires_grad=True), net)
    parameters, rng = jax.tree.leaves(twin), np.random.default_rng(0)

    def objective(net, batch):
        cells, weight = lstm_2d.loss(net, batch)
        return (cells * weight).sum() / weight.sum()

    batch = compiled.rows(lessons, np.arange(100, 100 + size))
    value, gradient = jax.jit(jax.value_and_grad(objective))(net, batch)
    theirs = torch_loss(twin, *jax.tree.map(torch.from_numpy, batch))
    np.testing.assert_allclose(value, theirs.item(), rtol=1e-4)
    for ours, other in zip(jax.tree.leaves(gradient), torch.autograd.grad(theirs, parameters), strict=True):
        np.testing.assert_allclose(ours, other, atol=1e-3 * float(abs(other).max()))
    optimiser = torch.optim.AdamW(parameters, RATE, fused=True)

    def torch_steps() -> None:
        for _ in range(STEPS):
            batch = compiled.rows(lessons, rng.integers(compiled.count(lessons), size=size))
            optimiser.zero_grad()
            torch_loss(twin, *jax.tree.map(torch.from_numpy, batch)).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()

    def torch_ms(n_threads: int) -> float:
        torch.set_num_threads(n_threads)
        return best_s(torch_steps, 2) / STEPS * 1e3

    ours_ms, theirs_ms = step_ms(net, lstm_2d.loss, lessons, size), min(map(torch_ms, (1, 2)))
    return {"bandcast_ms": ours_ms, "pytorch_ms": theirs_ms, "times_as_fast": theirs_ms / ours_ms}


def pytorch() -> None:
    print("One training step of lstm-2d, by the number of channels")
    print(pd.DataFrame({n: beside_pytorch(n) for n in (16, 64, 256)}).T.round(2))


def lstms_alone(net, batch):
    """Each LSTM learns the next level by itself."""
    given, truth = batch
    h = net(given.slots.transpose(2, 1, 3, 0))[-1]
    return (h.sum(1).T - truth.level[..., 0]) ** 2, truth.seen[..., 0]


def claims() -> None:
    rows = {}
    for n_channels in (64, 256):
        log, (net, lessons, _, size) = scene(n_channels), prepared(n_channels)
        threshold_db = threshold_for(log, None, 1e-3)
        rows[n_channels] = {
            f"{name}_fit_s": best_s(lambda: bandcast.fit(log, name, threshold_db=threshold_db), 2)  # noqa: B023
            for name in ("lstm", "mlp")
        } | {
            "lstms_step_ms": step_ms(net.bank, lstms_alone, lessons, size),
            "joined_step_ms": step_ms(net, lstm_2d.loss, lessons, size),
        }
    print("By the number of channels")
    print(pd.DataFrame(rows).T.round(2))


def lstm_2d_study(seed: int):
    """A new network, its loss, lessons to train on, to judge genomes by and to validate on, and options."""
    net, earlier, later, size = prepared(48, seed)
    return net, lstm_2d.loss, earlier, lstm_2d.sample(earlier), later, {"batch_size": size, "rate": RATE}


def learning_curve(study, generations: int, seed: int) -> np.ndarray:
    """(look, 2): seconds, and the least validation loss by then. Both variants get the same time or more."""
    net, loss, earlier, sample, later, options = study
    train(net, loss, earlier, steps=1, seed=seed, mask=net if generations else None, **options)
    score, mask = mean_loss(loss, later), None
    curve, start_s = [(0.0, score(net))], perf_counter()

    def validate(latest) -> float:
        found = score(latest)
        curve.append((perf_counter() - start_s, min(found, curve[-1][1])))
        return found

    if generations:
        net, mask = evolve(net, mean_loss(loss, sample), generations=generations, seed=seed)
    train(net, loss, earlier, steps=400, seed=seed, validate=validate, patience=99, mask=mask, **options)
    return np.array(curve)


def genetic(name: str = "lstm-2d", prepare: Callable = lstm_2d_study) -> None:
    import pygad  # noqa: F401  (so that its import is not timed)

    times_s, rows = [0, 0.25, 0.5, 1, 2, 3, 5], {}
    studies = [prepare(seed) for seed in range(3)]
    for generations in (0, 3, 10):
        curves = [learning_curve(study, generations, seed) for seed, study in enumerate(studies)]
        at = [curve[np.searchsorted(curve[:, 0], times_s, "right") - 1, 1] for curve in curves]
        rows[f"{generations} generations"] = [*np.mean(at, 0), np.mean([curve[-1, 1] for curve in curves])]
    print(f"Validation loss of {name} after so many seconds, and at the end; means of three scenes")
    print(pd.DataFrame(rows, index=[*times_s, "end"]).T.round(4))


if __name__ == "__main__":
    with one_blas_thread():
        for part in sys.argv[1:] or ["pytorch", "claims", "genetic"]:
            {"pytorch": pytorch, "claims": claims, "genetic": genetic}[part]()
