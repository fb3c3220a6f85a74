"""Outside data (real CRDs, pages, traces, measurements), which is not part of the repository."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED_DATA = REPOSITORY.parent / "shared" / "data"
MISSING_REASON = "needs the outside data in ../shared/data"

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason=MISSING_REASON)


def shared_files(pattern):
    """Parameters for a test: each matching file, or one skip when the data is absent."""
    if not SHARED_DATA.is_dir():
        return [pytest.param(None, marks=needs_shared_data)]
    paths = sorted(SHARED_DATA.glob(pattern))
    assert paths, f"nothing matches {pattern}"
    return [pytest.param(path, id=path.name) for path in paths]
