"""How many requests were over a limit, from histograms that were not made for the question."""

import math
from bisect import bisect_left

from algorithms.histogram import Histogram
from algorithms.observation import is_reading

_TAIL_MEMORY_SAMPLES = 500.0
_STEEPEST_TAIL = 0.01
# A typical spread of output lengths, as multiples of their mean, each with its share of the requests.
_LENGTHS = ((0.05, 0.1), (0.3, 0.25), (0.8, 0.35), (2.15, 0.3))
_SPREAD_BETWEEN_UNITS = 0.1


def sound(histogram: Histogram | None) -> Histogram | None:
    """None also for one with a count or a sum that cannot be."""
    if histogram and is_reading(histogram.sum_seconds) and is_reading(histogram.samples):
        return histogram if min(histogram.counts, default=-1) >= 0 else None
    return None


class Tail:
    """Counts samples over a limit, which may lie inside a bucket.

    A straight line through a wide bucket counts several times too many, since a tail thins out
    fast. How fast is learned from the share of the samples past one edge that are past the next.
    """

    def __init__(self) -> None:
        self._past_lower = self._past_upper = 0.0

    def over(self, histogram: Histogram | None, limit_seconds: float | None) -> float:
        if histogram is None or limit_seconds is None:
            return 0.0
        edges, counts = histogram.edges_seconds, histogram.counts
        index = bisect_left(edges, limit_seconds)
        beyond = sum(counts[index + 1 :])
        if index == len(edges) or edges[index] == limit_seconds:
            return beyond
        inside, lower = counts[index], edges[index - 1] if index else 0.0
        position = (limit_seconds - lower) / (edges[index] - lower)
        if inside + beyond > histogram.samples / 2:
            return beyond + inside * (1 - position)
        kept = math.exp(-(inside + beyond) / _TAIL_MEMORY_SAMPLES)
        self._past_lower = self._past_lower * kept + inside + beyond
        self._past_upper = self._past_upper * kept + beyond
        ratio = min(max((self._past_upper + 1) / (self._past_lower + 4), _STEEPEST_TAIL), 0.99)
        return beyond + inside * (math.pow(ratio, position) - ratio) / (1 - ratio)


def slow_share(gaps: Histogram, limit_seconds: float, output_tokens: float) -> float:
    """The share of requests whose mean gap is over the limit, estimated from single gaps.

    A long reply averages out the gaps in which someone else's prompt was read. A short one does not.
    """
    mean_seconds = gaps.mean_seconds
    if not mean_seconds:
        return 0.0
    lower = total = squares = 0.0
    for upper, count in zip(gaps.edges_seconds, gaps.counts, strict=True):
        middle = lower if math.isinf(upper) else (lower + upper) / 2
        total, squares, lower = total + middle * count, squares + middle * middle * count, upper
    relative_variance = max(0.0, squares * gaps.samples / max(total * total, 1e-18) - 1)
    share = 0.0
    for multiple, weight in _LENGTHS:
        tokens = max(1.0, multiple * output_tokens)
        variance = math.log1p(relative_variance / tokens + _SPREAD_BETWEEN_UNITS**2)
        distance = math.log(limit_seconds) - math.log(mean_seconds) + variance / 2
        share += weight * math.erfc(distance / math.sqrt(2 * variance)) / 2
    return share
