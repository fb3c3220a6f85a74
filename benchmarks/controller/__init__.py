"""What the controller costs at a thousand units, beside a real Prometheus and a bare HTTP client."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED_DATA = REPOSITORY.parent / "shared" / "data"

MODELS = 100
UNITS_A_MODEL = 10
INTERVAL_SECONDS = 2
ENGINE_PORT = 8000
