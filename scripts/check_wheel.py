"""Build the wheel, install it in a clean environment outside the checkout, and use it there."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
_STEP_TIMEOUT_SECONDS = 600


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="unitscale-wheel-") as name:
        folder = Path(name)
        programs = folder / "venv" / "bin"
        run(folder, sys.executable, "-m", "venv", programs.parent)
        run(folder, programs / "pip", "wheel", "--quiet", "--no-deps", REPOSITORY)
        # Only what is imported gets compiled, which halves the time.
        run(folder, programs / "pip", "install", "--quiet", "--no-compile", *folder.glob("*.whl"))
        use(programs / "unitscale", folder)
    print("The wheel works.")


def use(unitscale: Path, folder: Path) -> None:
    (manifests,) = folder.glob("venv/lib/*/site-packages/autoscaler/_manifests")
    missing = _files(REPOSITORY / "manifests") - _files(manifests)
    require(not missing, f"the wheel lacks {sorted(missing)}")
    require(run(folder, unitscale, "--version").startswith("unitscale "), "--version printed no version")

    # The profiles, and the report's template and scripts.
    flags = "--profile", "llama-70b", "--trace", "ramp:rate=1,peak=4,duration=10m", "--report", "out.html"
    scores = json.loads(
        run(folder, unitscale, "simulate", "-f", manifests / "examples/lws.yaml", *flags, "--json")
    )
    require(scores["gpu_hours"] > 0, f"simulate gave {scores}")
    require("<script" in (folder / "out.html").read_text(encoding="utf-8"), "the report has no charts")

    # The demo installs the packaged CRD and rights, and its controller is this wheel's `unitscale run`.
    demo = json.loads(run(folder, unitscale, "demo", "--duration", "20s", "--json"))
    require(any(event["to"] > event["from"] for event in demo["scale_events"]), "the demo never scaled up")


def run(folder: Path, *command: str | Path) -> str:
    print("+", *command, flush=True)
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, timeout=_STEP_TIMEOUT_SECONDS
    )
    require(done.returncode == 0, f"that exited with {done.returncode}\n{done.stdout}")
    return done.stdout


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"error: {otherwise}")


def _files(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    main()
