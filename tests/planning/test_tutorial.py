"""The tutorial on writing a policy, as far as it goes without a cluster."""

import re
import runpy
import sys

from tests.support.data import REPOSITORY
from tests.support.planning import TUTORIAL

PAGE = (REPOSITORY / "docs" / "writing-a-policy.md").read_text()


def test_the_page_shows_the_files_as_they_are():
    for name in ("spare.py", "test_spare.py"):
        assert (TUTORIAL / name).read_text() in PAGE
    (entry_point,) = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert entry_point in (TUTORIAL / "pyproject.toml").read_text()


def test_its_own_test_passes(monkeypatch):
    monkeypatch.syspath_prepend(TUTORIAL)
    runpy.run_path(str(TUTORIAL / "test_spare.py"))["test_spares_come_on_top_of_the_busy_units"]()
    del sys.modules["spare"]


def test_the_python_example_of_the_simulators_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs" / "simulator.md").read_text(), re.DOTALL
    )
    exec(example, {})
    assert "requests_inflight" in capsys.readouterr().out
    assert "<h1>The tuned settings meet the SLO" in (tmp_path / "tuning.html").read_text()
