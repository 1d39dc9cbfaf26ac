"""Whether one case's pass rate differs between two scorecards by more than chance, by Everdict's rule."""

import math
from statistics import NormalDist
from typing import Literal

from ssebench.web.everdict.wire import Camel

_FEW_TRIALS = 30


class RateChange(Camel):
    case_id: str
    baseline_rate: float
    baseline_trials: int
    candidate_rate: float
    candidate_trials: int
    delta: float
    z: float
    p: float
    method: Literal["fisher", "z"]
    significant: bool


def rate_change(
    case_id: str, before: tuple[int, int], after: tuple[int, int], threshold: float
) -> RateChange:
    """Each side is its passes and its trials. Both tests are two-sided."""
    (a, n), (b, m) = before, after
    delta, pooled = b / m - a / n, (a + b) / (n + m)
    z = delta / math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m)) if delta else 0.0
    is_small = min(n, m) < _FEW_TRIALS
    p = _fisher(a, n, b, m) if is_small else _tails(z)
    return RateChange(
        case_id=case_id,
        baseline_rate=a / n,
        baseline_trials=n,
        candidate_rate=b / m,
        candidate_trials=m,
        delta=delta,
        z=z,
        p=p,
        method="fisher" if is_small else "z",
        significant=p < _tails(threshold),
    )


def _tails(z: float) -> float:
    return 2 * NormalDist().cdf(-abs(z))


def _fisher(a: int, n: int, b: int, m: int) -> float:
    passes = a + b
    ways = {
        k: math.comb(n, k) * math.comb(m, passes - k) for k in range(max(0, passes - m), min(n, passes) + 1)
    }
    return sum(count for count in ways.values() if count <= ways[a]) / sum(ways.values())
