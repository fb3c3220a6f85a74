from pathlib import Path
from typing import Annotated

import typer


def run(
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append every observation and decision, for `replay`.")
    ] = None,
) -> None:
    """Run the controller.

    It uses KUBECONFIG if that is set, and otherwise the pod's ServiceAccount. Its settings are
    UNITSCALE_* environment variables, and its logs are JSON lines on standard error.

    \b
    Example:
      UNITSCALE_NAMESPACES=serving unitscale run --record today.jsonl
    """
    from autoscaler.controller.process import run_controller

    run_controller(record)
