"""What was measured for one case at one size."""

from dataclasses import dataclass


@dataclass
class Row:
    case: str
    size: str
    peer: str
    is_limit: bool  # `peer` is a floor on the time, and no rival
    first_budget_s: float | None = None
    first_s: float | None = None
    cold_s: float | None = None
    warm_s: float | None = None
    repeated: bool = True  # if not, `warm_s` is a first call's, and so an upper bound
    peak_mb: float | None = None
    failure: str | None = None
    peer_s: float | None = None
    peer_capped: bool = False  # then `peer_s` is a lower bound
    peer_mb: float | None = None
    peer_failure: str | None = None

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the peer bandcast is."""
        return self.peer_s / self.warm_s if self.peer_s and self.warm_s else None

    @property
    def over_budget(self) -> bool:
        return bool(self.first_budget_s and self.first_s and self.first_s > self.first_budget_s)
