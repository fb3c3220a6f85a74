"""The league's rivals behave as their originals are documented to, and its search and cache work."""

from dataclasses import replace

import pytest

from algorithms.testing import observe
from benchmarks.league import runs, search, table
from benchmarks.league.rivals import Keda, LlmdSaturation, RayServe
from benchmarks.league.runs import Entry, Results, Score, play
from benchmarks.league.scenarios import Course, Load

COURSE = Course(
    Load("ramp", "ramp:rate=4,peak=12,duration=10m", "llama-70b", 1, 30, mean_tokens=(1500, 200)), 60
)
KPA = Entry("kpa", "requests_running", 30)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "CACHE", tmp_path)


def first_change(policy, totals, **fields):
    """When a fleet of four is first asked to change, and to what."""
    for now in range(0, 900, 5):
        units = policy.recommend(observe(totals, serving=4, time_seconds=now, **fields)).units
        if units != 4:
            return now, units
    return None


def test_keda_looks_every_15_seconds_and_at_most_doubles():
    assert first_change(Keda(), {"requests_waiting": 100}, targets={"requests_waiting": 5}) == (15, 8)


@pytest.mark.parametrize(("ongoing", "change"), [(40, (30, 20)), (8, None), (2, (600, 1))])
def test_ray_serve_grows_after_30_seconds_and_shrinks_after_600(ongoing, change):
    assert (
        first_change(RayServe(), {"requests_inflight": ongoing}, targets={"requests_inflight": 2}) == change
    )


@pytest.mark.parametrize(("kv", "queue", "units"), [(0.75, 0, 5), (0.1, 3, 5), (0.6, 0, 4), (0.5, 0, 3)])
def test_llm_d_moves_one_unit_by_spare_cache_and_queue(kv, queue, units):
    change = first_change(LlmdSaturation(), {"kv_cache_usage": 4 * kv, "requests_waiting": 4 * queue})
    assert (change[1] if change else 4) == units


def test_the_planner_leaves_no_headroom():
    result = play(COURSE, Entry("dynamo"), keep_series=True)
    assert not result.warnings
    assert result.series.units_wanted[-1] == 3


def test_the_oracle_asks_for_units_a_cold_start_before_a_step():
    load = replace(COURSE.load, source="step:rate=2,peak=20,at=5m,duration=10m")
    result = play(replace(COURSE, load=load), Entry("oracle", None, 0.5, {"smoothing": 60}))
    assert 180 <= result.scale_events[0].time_seconds <= 240
    assert result.slo_attainment > 0.99


def test_a_cached_score_is_reused_until_the_engine_changes(monkeypatch):
    first = Results(COURSE, KPA).score(KPA, to_the_end=True)
    same = Results(COURSE, KPA)
    other = Results(replace(COURSE, load=replace(COURSE.load, slots=8)), KPA)
    assert other.score(KPA, to_the_end=True) != first
    monkeypatch.delattr(runs, "play")
    assert same.score(KPA, to_the_end=True) == first


@pytest.mark.parametrize("policy", search.TUNED)
def test_the_search_finds_the_edge_and_the_delay_in_at_least_40_runs(policy, monkeypatch):
    class Known:
        def __init__(self, course, probe):
            pass

        def score(self, entry):
            waste = 1 if entry.parameters["scaleDownDelay"] == "15m" else 1.5
            return Score(1 - (entry.target / 100) ** 4, waste * 1000 / entry.target)

    monkeypatch.setattr(search, "Results", Known)
    for attainment, best in search.tune(COURSE, policy).items():
        assert best.runs >= 40
        assert best.entry.parameters["scaleDownDelay"] == "15m"
        assert 0.95 < best.entry.target / (100 * (1 - attainment) ** 0.25) <= 1


def test_the_table_shows_a_miss_and_a_loss_as_such():
    def best(gpu_hours):
        return search.Best(KPA, Score(0.991, gpu_hours), 44)

    tuned = {"kpa": best(200), "apa": best(100), "keda": search.Best(None, None, 44)}
    rows = [table.Row(COURSE, 0.99, Score(0.985, 110), tuned, best(300), best(80))]
    assert "98.50% (missed) | 110 | 200 | 100 | none | 300 | 80.0 | 1.10 |" in table.scenario_table(rows)
    assert "in 0 of 1 scenarios. Its largest shortfall was 0.50 points" in table.summary(rows)
