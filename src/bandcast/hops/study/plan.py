"""How large the experiment is."""

from dataclasses import dataclass

from bandcast.errors import check_count

MAPS = "logistic", "henon", "chebyshev"
MODELS = "ntcn-gru", "tcn", "tcn-gru", "lstm", "tcn-embedded"
TUNED = "ntcn-gru", "tcn"
PARTS = "feedback", "gru", "attention"
TRAINING_SHARE = 0.8
USUAL_BLOCK = 5  # T on the other maps, and in the chain


@dataclass(frozen=True)
class Plan:
    hops: int = 5000
    blocks: tuple[int, ...] = (1, USUAL_BLOCK, 10, 20)
    seeds: int = 3
    trials: int = 10
    steps: int = 1000
    snrs_db: tuple[float, ...] = (-3, 0, 3, 6, 9, 12, 15, 18, 21, 24)

    def __post_init__(self) -> None:
        check_count("seeds", self.seeds)
        check_count("trials", self.trials)


QUICK = Plan(hops=400, blocks=(USUAL_BLOCK,), seeds=1, trials=2, steps=120, snrs_db=(-12, 24))
