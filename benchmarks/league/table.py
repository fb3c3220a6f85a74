"""Plays a course, and writes the results as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.league.runs import Entry, Results, Score, play, score_of
from benchmarks.league.scenarios import ATTAINMENTS, Course
from benchmarks.league.search import TUNED, Best, smallest_fixed_fleet, tune, tune_oracle

# kpa and apa have no default target. Theirs is the one in this project's first example.
DEFAULTS = {
    "KEDA, queue 5": Entry("keda", "requests_waiting", 5),
    "KEDA, running 2": Entry("keda", "requests_running", 2),
    "Ray Serve, 2": Entry("ray-serve", "requests_inflight", 2),
    "llm-d": Entry("llm-d"),
    "Dynamo": Entry("dynamo"),
    "kpa, 32": Entry("kpa", "requests_inflight", 32),
    "apa, 32": Entry("apa", "requests_inflight", 32),
}


@dataclass(frozen=True)
class Row:
    """One scenario."""

    course: Course
    attainment: float
    slo: Score
    tuned: dict[str, Best]
    fixed: Best
    oracle: Best

    @property
    def best(self) -> Best | None:
        met = [best for best in self.tuned.values() if best.score]
        return min(met, key=lambda best: best.score.gpu_hours, default=None)

    def against_best(self, score: Score | None) -> float | None:
        return score.gpu_hours / self.best.score.gpu_hours if score and self.best else None

    @property
    def labels(self) -> list[str]:
        return [*_labels(self.course), f"{self.attainment:.0%}"]


def play_slo(course: Course) -> list[Score]:
    return [score_of(play(course, Entry("slo"), attainment)) for attainment in ATTAINMENTS]


def play_course(course: Course) -> list[Row]:
    tuned = {policy: tune(course, policy) for policy in TUNED}
    fixed, oracle = smallest_fixed_fleet(course), tune_oracle(course)
    return [
        Row(
            course,
            attainment,
            score,
            {policy: best[attainment] for policy, best in tuned.items()},
            fixed[attainment],
            oracle[attainment],
        )
        for attainment, score in zip(ATTAINMENTS, play_slo(course), strict=True)
    ]


def play_defaults(course: Course) -> list[Score]:
    return [Results(course, entry).score(entry, to_the_end=True) for entry in DEFAULTS.values()]


def summary(rows: Sequence[Row]) -> str:
    def mean_ratio(scores: Iterable[Score | None]) -> str:
        ratios = [
            ratio for row, score in zip(rows, scores, strict=True) if (ratio := row.against_best(score))
        ]
        if not ratios:
            return "none"
        return f"{geometric_mean(ratios):.3f}" + (f" (in {len(ratios)})" if len(ratios) < len(rows) else "")

    met = sum(row.slo.attainment >= row.attainment for row in rows)
    shortfall = max(0.0, *(row.attainment - row.slo.attainment for row in rows))
    ratios = {
        "slo": [row.slo for row in rows],
        **{f"tuned {policy}": [row.tuned[policy].score for row in rows] for policy in TUNED},
        "fixed fleet": [row.fixed.score for row in rows],
        "oracle": [row.oracle.score for row in rows],
    }
    return (
        f"`slo` met the attainment in {met} of {len(rows)} scenarios. "
        f"Its largest shortfall was {100 * shortfall:.2f} points.\n"
        "GPU-hours over those of each scenario's best tuned policy, as a geometric mean:\n\n"
        + _markdown(list(ratios), [[mean_ratio(scores) for scores in ratios.values()]])
    )


def scenario_table(rows: Sequence[Row]) -> str:
    header = ["Load", "Start", "Goal", "slo attained", "slo", *TUNED, "fixed", "oracle", "slo / best"]
    lines = []
    for row in rows:
        missed = " (missed)" if row.slo.attainment < row.attainment else ""
        others = [*row.tuned.values(), row.fixed, row.oracle]
        ratio = row.against_best(row.slo)
        lines.append(
            [
                *row.labels,
                f"{row.slo.attainment:.2%}{missed}",
                _hours(row.slo),
                *(_hours(best.score) for best in others),
                f"{ratio:.2f}" if ratio else "",
            ]
        )
    return _markdown(header, lines)


def winners_table(rows: Sequence[Row]) -> str:
    lines = [
        [*row.labels, f"`{best.entry}`", f"{best.score.attainment:.2%}", str(best.runs)]
        for row in rows
        if (best := row.best)
    ]
    return _markdown(["Load", "Start", "Goal", "Best tuned policy", "Attained", "Its runs"], lines)


def score_table(scores: dict[Course, list[Score]], columns: Iterable[str]) -> str:
    lines = [
        [*_labels(course), *(f"{score.attainment:.2%}, {_hours(score)}" for score in row)]
        for course, row in scores.items()
    ]
    return _markdown(["Load", "Start", *columns], lines)


def _labels(course: Course) -> list[str]:
    return [course.load.name, f"{course.cold_start_seconds / 60:g}m"]


def _hours(score: Score | None) -> str:
    return "none" if score is None else f"{score.gpu_hours:.{0 if score.gpu_hours >= 100 else 1}f}"


def _markdown(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines])
