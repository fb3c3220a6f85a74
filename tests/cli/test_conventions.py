"""What every command does alike: help, errors, pipes and signals."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest
import typer

from autoscaler.cli.main import COMMANDS, app
from tests.support.data import REPOSITORY
from tests.support.planning import run_command

LWS = REPOSITORY / "manifests/examples/lws.yaml"
START = [sys.executable, "-m", "autoscaler"]
SHORT = ["--trace", "steady:rate=1,duration=1m"]


@pytest.fixture
def unitscale(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(run_command, capsys)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example_of_it(unitscale, name):
    ran = unitscale(name, "--help")
    assert ran.code == 0
    assert f"unitscale {name}" in ran.out.partition("Example:")[2]


def test_without_arguments_it_lists_the_commands_with_no_summary_cut_short(unitscale):
    listed = " ".join(unitscale().out.split())
    assert [name for name, summary in COMMANDS.items() if f"{name} {summary}" not in listed] == []


def test_a_flag_takes_the_same_kind_of_value_in_every_command():
    kinds = {}
    for command in typer.main.get_command(app).commands.values():
        for option in (each for each in command.params if each.opts[0].startswith("-") and each.metavar):
            for spelling in option.opts:
                kinds.setdefault(spelling, set()).add(option.metavar)
    assert kinds["--cold-start"] == {"DURATION"}
    assert {flag: each for flag, each in kinds.items() if len(each) > 1} == {}


def test_help_loads_none_of_the_slow_libraries():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *START[1:], "-h"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded & {"algorithms", "simulator", "numpy", "rich", "aiohttp", "yaml"} == set()


def test_the_shell_completes_a_flag():
    asked = {"_UNITSCALE_COMPLETE": "complete_bash", "COMP_WORDS": "unitscale tune --cold", "COMP_CWORD": "2"}
    ran = subprocess.run(START, env=os.environ | asked, capture_output=True, text=True)
    assert ran.stdout.split() == ["--cold-start"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["chek"], "check"),
        (["explain"], "NAME"),
        (["check", LWS, "--gpus", "-1"], "--gpus"),
        (["simulate", "--replica", "3"], "--replicas"),
        (["simulate", "-f", LWS, "--gpus", "nan"], "--gpus"),
        (["demo", "--duration", "nan"], "--duration"),
        (["simulate", "--replicas", "1", *SHORT, "--csv", "x" * 300], "too long"),
    ],
)
def test_a_mistake_on_the_command_line_is_reported_like_any_other(unitscale, arguments, cause):
    ran = unitscale(*arguments)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.startswith("error: ")
    assert cause in ran.err


@pytest.mark.parametrize("content", [None, "folder", b"", bytes(range(256))], ids=lambda each: repr(each)[:8])
@pytest.mark.parametrize(
    "command",
    [
        "check",
        "convert",
        "inspect",
        "calibrate",
        "replay",
        "simulate -f",
        "compare --trace",
        "tune --profile",
    ],
)
def test_a_file_that_is_missing_a_folder_empty_or_binary_is_refused_by_name(
    unitscale, tmp_path, command, content
):
    if content == "folder":
        (tmp_path / "given").mkdir()
    elif content is not None:
        (tmp_path / "given").write_bytes(content)
    ran = unitscale(*command.split(), "given")
    assert (ran.code, ran.out) == (2, "")
    assert "error: given" in ran.err


@pytest.mark.parametrize(
    ("command", "sample"), [("convert", "pod-autoscaler.yaml"), ("calibrate", "step-times.csv")]
)
def test_an_output_never_replaces_an_input(unitscale, tmp_path, command, sample):
    original = (REPOSITORY / "docs/examples" / sample).read_bytes()
    (tmp_path / sample).write_bytes(original)
    assert unitscale(command, sample, "-o", f"./{sample}").code == 2
    assert (tmp_path / sample).read_bytes() == original


def test_a_reader_that_has_left_ends_it_in_silence():
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run([*START, "--version"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (1, b"")


def test_a_full_disk_under_standard_output_is_an_error_of_one_line():
    ran = subprocess.run(["sh", "-c", '"$@" --version >/dev/full', "sh", *START], capture_output=True)
    assert (ran.returncode, ran.stderr) == (2, b"error: No space left on device\n")


def test_ctrl_c_ends_a_search_and_its_workers_with_no_traceback_and_no_file(tmp_path):
    command = [*START, "tune", "--trace", "steady:rate=1,duration=2h", "--jobs", "2", "-o", "tuned.yaml"]
    # A test run in the background would hand down a SIGINT that is ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed
    ) as process:
        next(line for line in process.stderr if line.startswith("Tuning"))
        os.killpg(process.pid, signal.SIGINT)
        rest = process.stderr.read()  # It ends only when every worker has.
    assert (process.returncode, "Traceback" in rest) == (130, False)
    assert list(tmp_path.iterdir()) == []


def test_piped_yaml_is_utf_8_with_plain_counts_whatever_the_locale_and_the_quotes():
    text = (REPOSITORY / "docs/examples/pod-autoscaler.yaml").read_text()
    text = text.replace("  annotations:", "  annotations:\n    owner: Zoë").replace(
        "Replicas: 2", "Replicas: '2'"
    )
    in_ascii = os.environ | {"PYTHONIOENCODING": "ascii"}
    ran = subprocess.run([*START, "convert", "-"], input=text.encode(), env=in_ascii, capture_output=True)
    assert "owner: Zoë\n" in ran.stdout.decode()
    assert "minReplicas: 2\n" in ran.stdout.decode()
