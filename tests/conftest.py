import pytest
from hypothesis import HealthCheck, settings

from tests.support.data import MISSING_REASON, SHARED_DATA

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip(MISSING_REASON)
    return SHARED_DATA
