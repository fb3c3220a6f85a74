import json

import pytest
import yaml
from typer.testing import CliRunner

from algorithms import InputError
from autoscaler.cli.main import app
from tests.support.data import REPOSITORY, shared_files

EXAMPLES = sorted((REPOSITORY / "manifests" / "examples").glob("*.yaml"))
SAMPLES = shared_files("manifests/workloads/*.yaml")
SAMPLE_ERRORS = {
    "lws-sglang.yaml": ["--enable-metrics"],
    "stormservice-sglang-tp-1p1d.yaml": ["--enable-metrics"] * 2,
    "rayservice-volcano-vgpu.yaml": ["'volcano.sh/vgpu-number' is repeated", "Serve wants 4 GPUs"],
}


def check(*words, **options):
    return CliRunner().invoke(app, ["check", *map(str, words)], catch_exceptions=False, **options)


def errors_in(result):
    return sorted(p["message"] for p in json.loads(result.stdout)["problems"] if p["severity"] == "error")


@pytest.mark.parametrize("path", SAMPLES)
def test_real_manifests_give_their_true_figures_and_only_their_true_errors(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    result = check(path, "--json")
    figures = json.loads(result.stdout)
    for key in ("total_gpus", "targets", "roleset", "cluster", "serve"):
        assert figures.get(key) == expected.get(key)
    wanted = SAMPLE_ERRORS.get(path.name, [])
    assert all(words in message for words, message in zip(wanted, errors_in(result), strict=True))
    assert result.exit_code == bool(wanted)


@pytest.mark.parametrize("path", SAMPLES)
def test_starters_cover_every_engine_and_add_no_error_that_was_not_announced(path, tmp_path):
    before = json.loads(check(path, "--json").stdout)
    if before["targets"][0]["kind"] is None:
        assert not before["starters"]
        return
    starters = tmp_path / "starters.yaml"
    starters.write_text(check(path, "--starter").stdout)
    assert list(yaml.safe_load_all(starters.read_text())) == before["starters"] != []
    after = check(path, starters, "--json")
    assert json.loads(after.stdout)["starters"] == []
    announced = [problem["message"].rpartition(": ")[2] for problem in before["problems"]]
    assert all(message.rpartition(": ")[2] in announced for message in errors_in(after))


@pytest.mark.parametrize(("gpus", "exit_code"), [(2, 1), (3, 0)])
def test_a_dynamo_service_file_is_held_against_the_gpus_there_are(shared_data, gpus, exit_code):
    result = check(shared_data / "manifests/workloads/dynamo-legacy-epd-disagg.yaml", "--gpus", gpus)
    assert result.exit_code == exit_code
    assert ("3 GPUs required, 2 available" in result.stdout) == bool(exit_code)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_passes_with_only_the_warning_that_it_is_about(path):
    expected = {"vllm-multi-step.yaml": ["multi-step"], "ray-service-vgpu.yaml": ["num_replicas"]}
    result = check(path, "--json")
    report = json.loads(result.stdout)
    messages = [problem["message"] for problem in report["problems"]]
    assert all(words in text for words, text in zip(expected.get(path.name, []), messages, strict=True))
    assert (result.exit_code, report["starters"]) == (0, [])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_every_pod_of_an_example_drains(path):
    def main_containers(node):
        if isinstance(node, dict):
            yield from node.get("containers", [])[:1]
            yield from filter(None, [node.get("mainContainer")])
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            yield from main_containers(child)

    containers = list(main_containers(list(yaml.safe_load_all(path.read_text()))))
    assert containers
    assert all("while" in each["lifecycle"]["preStop"]["exec"]["command"][-1] for each in containers)


def test_people_get_the_shape_in_words_from_a_windows_file_on_standard_input():
    text = (REPOSITORY / "manifests/examples/lws.yaml").read_text().replace("\n", "\r\n")
    lines = check("-", input=text.encode("utf-16")).stdout.splitlines()
    assert lines[:3] == [
        "LeaderWorkerSet llama-70b",
        "  units     1 x group, each 2 pods and 8 GPUs (nvidia.com/gpu)",
        "  metrics   port 8000 of container vllm; scraped: leader",
    ]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("size: 2", "size: two", r"line 2: spec\.leaderWorkerTemplate\.size: should be a whole number"),
        ("nvidia.com/gpu: 4", "nvidia.com/gpu: four", r"containers\[0\]\.resources\.limits\.nvidia\.com/gpu"),
        ("command: [/bin/sh, -c]", "command: /bin/sh -c", r"containers\[0\]\.command: should be a list"),
        ("  name: llama-70b\n", "", r"metadata\.name: this field is required"),
        ("kind: LeaderWorkerSet\n", "", "expected a Kubernetes object"),
    ],
)
def test_a_malformed_workload_is_bad_input_that_names_the_field(tmp_path, before, after, words):
    path = tmp_path / "broken.yaml"
    path.write_text((REPOSITORY / "manifests/examples/lws.yaml").read_text().replace(before, after, 1))
    with pytest.raises(InputError, match=rf"broken\.yaml: .*{words}"):
        check(path)


def test_a_file_with_nothing_to_check_does_not_pass():
    with pytest.raises(InputError, match="no workload and no autoscaler"):
        check("-", input="{apiVersion: v1, kind: Service}")
