"""The entry point: lists the commands, and turns bad input into a message and exit code 2."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from autoscaler.cli.common import EXIT_BAD_INPUT

# Each is the function of that name in the file of that name.
COMMANDS = (
    "demo",
    "sandbox",
    "check",
    "convert",
    "inspect",
    "run",
    "explain",
    "export",
    "simulate",
    "compare",
    "tune",
    "calibrate",
    "replay",
)

app = typer.Typer(
    name="unitscale",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name in COMMANDS:
    try:
        app.command(name)(getattr(import_module(f"autoscaler.cli.{name}"), name))
    except Exception as error:  # TEMPORARY: until every command has landed
        if name in sys.argv[1:2]:
            raise error


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"unitscale {version('unitscale')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An autoscaler for LLM serving on Kubernetes that counts serving units, not pods.

    \b
    Example:
      unitscale demo
    """


def main() -> None:
    try:
        app(prog_name="unitscale")
    except ValueError as error:
        from algorithms import InputError

        if not isinstance(error, InputError):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
