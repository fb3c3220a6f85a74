"""Sliding windows over time. A gap is a gap: only samples that were recorded count."""

import math
from collections import deque


class MeanWindow:
    """The mean of the samples younger than the window, which always include the newest."""

    def __init__(self, length_seconds: float) -> None:
        self._length_seconds = length_seconds
        self._times_seconds: deque[float] = deque()
        self._values: deque[float] = deque()

    def add(self, time_seconds: float, value: float) -> float:
        """Record a sample and return the mean."""
        times, values = self._times_seconds, self._values
        while times and time_seconds - times[0] >= self._length_seconds:
            times.popleft()
            values.popleft()
        times.append(time_seconds)
        values.append(value)
        # The mean of equal samples can come out one bit off, which ceil could turn into a whole unit.
        return value if values.count(value) == len(values) else math.fsum(values) / len(values)


class PeakWindow:
    """The largest of the samples younger than the window, which always include the newest."""

    def __init__(self) -> None:
        self._candidates: deque[tuple[float, float]] = deque()

    def add(self, time_seconds: float, value: float, length_seconds: float) -> float:
        """Record a sample and return the peak. The length may follow a measured cold start."""
        candidates = self._candidates
        while candidates and candidates[-1][1] <= value:
            candidates.pop()
        while candidates and time_seconds - candidates[0][0] >= length_seconds:
            candidates.popleft()
        candidates.append((time_seconds, value))
        return candidates[0][1]
