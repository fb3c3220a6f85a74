from dataclasses import replace

from autoscaler.controller.serve_replicas import ServeReplicas
from autoscaler.sources.base import Readings, UnitReading
from tests.support.engine_servers import fleet_of
from tests.support.objects import states

BUSY = {"requests_inflight": 8, "generation_token_rate": 300}
FROZEN = {"requests_inflight": 8, "generation_token_rate": 0}
IDLE = {"requests_inflight": 0, "generation_token_rate": 0}


def review(replicas, seconds, count, **signals):
    fleet = replace(fleet_of(replica_hosts=()), requested_units=count)
    readings = Readings({name: UnitReading(each, answered=True) for name, each in signals.items()})
    return dict(states(replicas.review(fleet, readings, seconds)))


def test_the_series_that_a_dead_replica_leaves_behind_stop_counting_once_it_is_replaced():
    replicas = ServeReplicas()
    review(replicas, 0, 2, a=BUSY, b=BUSY)
    assert review(replicas, 10, 2, a=FROZEN, b=BUSY, c=BUSY) == {
        "b": "serving",
        "c": "serving",
        "a": "leaving",
    }
    assert review(replicas, 30, 2, a=FROZEN, b=BUSY, c=BUSY) == {"b": "serving", "c": "serving"}
    assert review(replicas, 32, 3, a=FROZEN, b=BUSY, c=BUSY)["replica-2"] == "starting"


def test_a_replica_that_is_finishing_its_requests_counts_for_as_long_as_that_takes():
    replicas = ServeReplicas()
    for seconds in (0, 600):
        assert list(review(replicas, seconds, 1, a=BUSY, b=BUSY).values()) == ["serving", "leaving"]


def test_an_idle_replica_is_kept_before_one_that_froze_with_requests():
    replicas = ServeReplicas()
    review(replicas, 0, 2, a=BUSY, b=IDLE)
    review(replicas, 100, 2, a=BUSY, b=IDLE)
    assert review(replicas, 130, 1, a=FROZEN, b=IDLE) == {"b": "serving"}


def test_a_hung_replica_within_the_count_stays_a_unit():
    replicas = ServeReplicas()
    for seconds in (0, 600):
        assert review(replicas, seconds, 1, a=FROZEN) == {"a": "serving"}
