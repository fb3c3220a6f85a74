from autoscaler.controller.rivals import UndoneWrites


def test_a_count_put_back_is_noticed_and_forgotten_after_ten_quiet_minutes():
    writes = UndoneWrites()
    writes.wrote(0, before=1, after=3)
    writes.wrote(10, before=3, after=5)
    assert writes.saw(12, 5) == ""
    assert writes.saw(180, 1) == "another writer set the count from 5 back to 1"
    assert writes.saw(779, 5) != ""
    assert writes.saw(780, 5) == ""


def test_scaling_by_hand_to_a_new_count_or_much_later_is_no_fight():
    for seconds, count in ((5, 9), (3600, 1)):
        writes = UndoneWrites()
        writes.wrote(0, before=1, after=5)
        assert writes.saw(seconds, count) == ""
