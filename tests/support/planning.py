"""Settings, files and a way to run the offline commands in this process."""

import json
import subprocess
import sys
from typing import NamedTuple

import pytest
import yaml

from algorithms import ScalingSettings
from autoscaler.cli.main import main
from simulator.profiles import EngineProfile
from tests.support.data import REPOSITORY

TUTORIAL = REPOSITORY / "docs" / "examples" / "spare"
# A unit carries about three requests a second of the default lengths, so short traces need several.
SMALL_UNIT = EngineProfile.parse(
    {
        "name": "small",
        "gpus": 2,
        "maxSequences": 16,
        "kvCacheTokens": 10**5,
        "step": {"baseMs": 20, "prefillTokenUs": 50},
    }
)
RAMP = "ramp:rate=2,peak=8,duration=20m"
SPEC = {"maxReplicas": 20, "metrics": [{"signal": "requests_inflight", "target": 4}], "interval": "10s"}


def settings(target=4, **fields):
    return ScalingSettings.parse(
        {**SPEC, "metrics": [{"signal": "requests_inflight", "target": target}], **fields}
    )


def manifest(name="chat", **fields):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "chat"}
    spec = {"scaleTargetRef": target, **SPEC, **fields}
    return {
        "apiVersion": "unitscale.dev/v1alpha1",
        "kind": "UnitAutoscaler",
        "metadata": {"name": name},
        "spec": spec,
    }


def write_yaml(path, *documents):
    path.write_text(yaml.safe_dump_all(documents))
    return path


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def run_command(capsys, *arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["unitscale", *map(str, arguments)])
        main()
    return Ran(ended.value.code, *capsys.readouterr())


def install_tutorial_plug_in(folder):
    """Build and install it with pip. Returns the environment in which it is installed."""
    offline = [
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--disable-pip-version-check",
        "--no-cache-dir",
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder, TUTORIAL], check=True
    )
    return {"PYTHONPATH": str(folder)}
