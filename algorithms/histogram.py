"""A latency histogram, as engines export it."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple


class Histogram(NamedTuple):
    """`counts[i]` samples fell above the edge before and up to `edges_seconds[i]`. The last edge is inf."""

    edges_seconds: tuple[float, ...]
    counts: tuple[float, ...]
    sum_seconds: float

    @property
    def samples(self) -> float:
        return sum(self.counts)

    @property
    def mean_seconds(self) -> float | None:
        """None without samples: an idle engine has no latency, not a latency of zero."""
        samples = self.samples
        return self.sum_seconds / samples if samples > 0 else None

    def samples_within(self, limit_seconds: float) -> float:
        """How many samples were at most the limit: exact on an edge, interpolated between edges."""
        index = bisect_left(self.edges_seconds, limit_seconds)
        below = sum(self.counts[:index])
        if index == len(self.counts):
            return below
        lower, upper = self.edges_seconds[index - 1] if index else 0.0, self.edges_seconds[index]
        share = 1.0 if limit_seconds == upper else (limit_seconds - lower) / (upper - lower)
        return below + self.counts[index] * share

    def quantile_seconds(self, share: float) -> float | None:
        """Interpolated as Prometheus does: one beyond the last finite edge reads as that edge."""
        rank = share * self.samples
        lower = 0.0
        for upper, count in zip(self.edges_seconds, self.counts, strict=True):
            if count > 0 and rank <= count:
                return lower if math.isinf(upper) else lower + (upper - lower) * rank / count
            rank -= count
            lower = upper if math.isfinite(upper) else lower
        return lower if self.samples > 0 else None

    @staticmethod
    def merged(histograms: Iterable["Histogram"]) -> "Histogram | None":
        """Their sum. Edges may differ, as during a rollout; the result then has them all."""
        parts = list(histograms)
        if not parts:
            return None
        sum_seconds = sum(part.sum_seconds for part in parts)
        edges = parts[0].edges_seconds
        if all(part.edges_seconds == edges for part in parts):
            columns = zip(*(part.counts for part in parts), strict=True)
            return Histogram(edges, tuple(map(sum, columns)), sum_seconds)
        edges = tuple(sorted({edge for part in parts for edge in part.edges_seconds}))
        # The running maximum keeps rounding from making a count negative.
        within = list(accumulate((sum(part.samples_within(edge) for part in parts) for edge in edges), max))
        counts = tuple(upto - before for before, upto in zip([0.0, *within], within, strict=False))
        return Histogram(edges, counts, sum_seconds)
