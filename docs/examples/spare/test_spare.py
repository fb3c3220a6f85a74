from spare import SpareParameters, spare

from algorithms.testing import observe


def test_spares_come_on_top_of_the_busy_units():
    seen = observe({"requests_inflight": 90}, serving=2, targets={"requests_inflight": 30})
    assert spare(seen, SpareParameters(spare_units=2)).units == 5
