"""A genetic algorithm that chooses a network's first weights, and which of its links to prune."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bandcast import progress
from bandcast.learn import compiled, deadline
from bandcast.learn.compiled import Net

_POPULATION, _PARENTS = 12, 6
_PRUNED, _MUTATED = 0.1, 0.02  # shares of the links


def evolve(net: Net, score: Callable[[Net], float], *, generations: int, seed: int) -> tuple[Net, Net]:
    """The network of least `score` after so many generations, and its mask for `train`.

    A genome is the weights, with 0 for a pruned link. `net` is among the founders, and the best always
    survives, so the result is never worse. Weights that start at a constant, like biases, are kept.
    """
    import pygad

    weights, layout = compiled.flatten(net)
    sizes = [int(np.prod(shape)) for shape in layout[1]]
    parts = np.split(weights, np.cumsum(sizes)[:-1])
    link = np.repeat([len(np.unique(part)) > 2 for part in parts], sizes)
    spread = np.repeat([part.std() for part in parts], sizes) * link
    rng = np.random.default_rng(seed)

    def mutated(genomes: np.ndarray, share: float) -> np.ndarray:
        fresh = spread * rng.standard_normal(genomes.shape) * (rng.random(genomes.shape) > _PRUNED)
        return np.where(link & (rng.random(genomes.shape) < share), fresh, genomes)

    def as_net(genome: np.ndarray) -> Any:
        return compiled.unflatten(np.asarray(genome, np.float32), layout)

    with progress.task("Evolving", generations) as advance:
        search = pygad.GA(
            num_generations=generations,
            num_parents_mating=_PARENTS,
            fitness_func=lambda _search, genome, _index: -score(as_net(genome)),
            initial_population=np.r_[[weights], mutated(np.tile(weights, (_POPULATION - 1, 1)), 1)],
            parent_selection_type="tournament",
            crossover_type="two_points",  # keeps most layers and channels whole
            mutation_type=lambda children, _search: mutated(children, _MUTATED),
            on_generation=lambda _search: "stop" if deadline.passed() else advance(),
            suppress_warnings=True,
            random_seed=int(rng.integers(2**31)),
        )
        search.run()
    best = search.best_solution(search.last_generation_fitness)[0]
    return as_net(best), as_net(~link | (best != 0))
