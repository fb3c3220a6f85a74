"""Play the league and print its tables. Only `slo` is run again: the rivals' scores are cached."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.league import table
from benchmarks.league.scenarios import ATTAINMENTS, KEPT_ASIDE, LEAGUE, TRACES, courses


def main() -> int:
    loads = {load.name: load for load in (*LEAGUE, *KEPT_ASIDE)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.league", description=__doc__)
    parser.add_argument("--kept-aside", action="store_true", help="the other loads, instead of the league's")
    parser.add_argument("--load", action="append", choices=loads, help="only this load (repeatable)")
    parser.add_argument("--slo-only", action="store_true", help="leave out the rivals")
    parser.add_argument("--interval", type=float, default=10.0, help="seconds between decisions (10)")
    parser.add_argument("--jobs", type=int, default=1, help="processes (1)")
    options = parser.parse_args()
    if options.jobs < 1 or not 1 <= options.interval <= 60:
        parser.error("--jobs must be at least 1, and --interval from 1 to 60")
    chosen = tuple(loads[name] for name in options.load or ()) or (
        KEPT_ASIDE if options.kept_aside else LEAGUE
    )
    if not TRACES.is_dir() and any("/" in load.source for load in chosen):
        print("Skipped: the league needs the outside data in ../shared/data.", file=sys.stderr)
        return 0
    to_play, rows = courses(chosen, options.interval), []
    with ProcessPoolExecutor(options.jobs) as pool:
        if options.slo_only:
            scores = dict(zip(to_play, pool.map(table.play_slo, to_play), strict=True))
            print(table.score_table(scores, [f"slo at {goal:.0%}" for goal in ATTAINMENTS]))
            return 0
        for course, played in zip(to_play, pool.map(table.play_course, to_play), strict=True):
            print(f"played {course.name}", file=sys.stderr)
            rows += played
        sections = [table.summary(rows), table.scenario_table(rows), table.winners_table(rows)]
        if in_league := [course for course in to_play if course.load in LEAGUE]:
            scores = dict(zip(in_league, pool.map(table.play_defaults, in_league), strict=True))
            sections.append(table.score_table(scores, table.DEFAULTS))
    print("\n\n".join(sections))
    return 0


if __name__ == "__main__":
    sys.exit(main())
