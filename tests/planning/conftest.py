from functools import partial

import pytest

from tests.support.planning import RAMP, SMALL_UNIT, run_command


@pytest.fixture
def unitscale(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return partial(run_command, capsys)


@pytest.fixture
def quick(tmp_path):
    """Flags for a run that takes some milliseconds."""
    (tmp_path / "small.yaml").write_text(SMALL_UNIT.to_yaml())
    return "--trace", RAMP, "--profile", tmp_path / "small.yaml", "--cold-start", "30s"
