from spare import Spare, SpareParameters

from algorithms.testing import observe


def test_spares_come_on_top_of_the_busy_units():
    policy = Spare(SpareParameters(spare_units=2))
    seen = observe({"requests_inflight": 90}, serving=2, targets={"requests_inflight": 30})
    assert policy.recommend(seen).units == 5
