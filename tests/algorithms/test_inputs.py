import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from algorithms import Duration, InputError, Parameters, Policy, Recommendation, ScalingSettings
from algorithms.inputs.documents import MAX_DOCUMENT_BYTES, parse_documents
from algorithms.inputs.quantities import format_duration, parse_duration_seconds, parse_quantity
from tests.support.fleet import settings


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        ("500ms", 0.5),
        ("7d", 604800),
        ("1.5m", 90),
        (" 5 m", 300),
        (60, 60),
        ("0", 0),
    ],
)
def test_durations_are_read_as_go_writes_them(text, seconds):
    assert parse_duration_seconds(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "soon", "-5s", "5x", "5m3", math.nan, math.inf, True, None, "1e999", "9" * 99]
)
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|longer than"):
        parse_duration_seconds(text)


@given(st.integers(0, 10**9))
def test_a_formatted_duration_reads_back(milliseconds):
    assert parse_duration_seconds(format_duration(milliseconds / 1000)) == milliseconds / 1000


def test_durations_are_formatted_as_people_write_them():
    assert [format_duration(seconds) for seconds in (0, 0.1, 1.5, 90, 3600)] == [
        "0s",
        "100ms",
        "1.5s",
        "1m30s",
        "1h",
    ]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("500m", 0.5),
        (0.5, 0.5),
        ("2k", 2000),
        ("1Ki", 1024),
        ("3M", 3e6),
        ("1e3", 1000),
        ("5n", 5e-9),
        ("1E", 1e18),
    ],
)
def test_quantities_are_read_as_kubernetes_writes_them(text, number):
    assert parse_quantity(text) == number


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"maxReplica": 3}, "maxReplica: unknown field; did you mean 'maxReplicas'?"),
        ({"maxReplicas": None}, "maxReplicas: this field is required"),
        ({"maxReplicas": True}, "maxReplicas: expected a number, not true"),
        ({"minReplicas": 60}, "minReplicas: 60 is above maxReplicas (50)"),
        ({"metrics": []}, "set metrics or slo"),
        ({"metrics": {"signal": "x"}}, "metrics: should be a list, not {'signal': 'x'}"),
        ({"metrics": [{"target": 1}]}, "metrics[0]: set exactly one of signal, series and query"),
        (
            {"metrics": [{"signal": "request_rate", "target": 1}] * 2},
            "metrics[1]: request_rate already has a target",
        ),
        ({"signal": "requests_inflite"}, "did you mean 'requests_inflight'?"),
        ({"signal": "ttft"}, "put it under `slo`"),
        (
            {"signal": "kv_cache_usage", "target": 50},
            "runs from 0 to 1 and never reaches 50; did you mean 0.5?",
        ),
        ({"interval": "fast"}, "interval: 'fast' is not a duration"),
        ({"slo": {"attainment": 0.9}}, "slo: set ttft, tpot or both"),
        ({"slo": {"ttft": "1s", "attainment": 99}}, "slo.attainment: should be less than 1, not 99"),
        ({"policy": "kap"}, "spec.policy.name: no policy named 'kap' is installed; did you mean 'kpa'?"),
        ({"policy": "os:system"}, "no policy named 'os:system' is installed"),
        (
            {"parameters": {"stableWindo": 1}},
            "parameters.stableWindo: unknown field; did you mean 'stableWindow'?",
        ),
        (
            {"parameters": {"panicWindow": "2m"}},
            "parameters.panicWindow: must not be longer than stableWindow",
        ),
        (
            {"parameters": {"panicThreshold": math.nan}},
            "parameters.panicThreshold: should be a finite number",
        ),
        ({"metrics": [], "slo": {"ttft": "1s"}}, "kpa needs spec.metrics"),
    ],
)
def test_a_bad_setting_is_refused_with_its_field_and_cause(fields, message):
    with pytest.raises(InputError) as refusal:
        settings(**fields).new_policy()
    assert message in str(refusal.value)


def test_settings_written_out_read_back_the_same():
    spec = settings(target="500m", interval="1m30s", slo={"tpot": "100ms"}, parameters={"stableWindow": "2m"})
    assert spec.as_written()["slo"] == {"tpot": "100ms"}
    assert ScalingSettings.parse(spec.as_written()) == spec


class Headroom(Parameters):
    spare_units: int = 1
    hold_seconds: Duration = 0


class WithHeadroom(Policy):
    parameters: "Headroom"

    def recommend(self, observation):
        return Recommendation(self.parameters.spare_units, "spare")


def with_headroom(observation, parameters: Headroom):
    return parameters.spare_units


@pytest.mark.parametrize("plug_in", [WithHeadroom, with_headroom])
def test_a_plug_ins_parameters_are_checked_like_a_built_in_ones(plug_in):
    policy = settings(parameters={"spareUnits": 3, "hold": "2m"}).new_policy(plug_in)
    assert policy.parameters == Headroom(spare_units=3, hold_seconds=120)
    with pytest.raises(InputError, match=r"spec\.policy\.parameters\.spareUnits: should be a valid integer"):
        settings(parameters={"spareUnits": "lots"}).new_policy(plug_in)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_yaml_reads_the_same_however_it_was_saved(encoding):
    text = "name: café\r\nat: 18:00\r\nday: 2026-01-02\r\n---\r\n---\r\nnext: 1\r\n"
    documents = parse_documents(text.encode(encoding), "f.yaml")
    assert [document.content for document in documents] == [
        {"name": "café", "at": "18:00", "day": "2026-01-02"},
        {"next": 1},
    ]


def test_a_repeated_key_is_reported_with_both_lines():
    (document,) = parse_documents("a:\n  b: 1\n  b: 2\nc: [{b: 3}]\n", "f.yaml")
    assert document.repeated_keys == ("line 3: the key 'b' is repeated (first on line 2)",)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [1\nb: 2", r"line 2, column 2: not valid YAML"),
        ("a:\n\tb: 1", r"line 2, .*spaces, not tabs"),
        ("a: !!int x", "not valid YAML"),
        ("a: !!python/name:os.system", "not valid YAML"),
        ("a: \x01", "not valid YAML"),
        ("[" * 101 + "]" * 101, "line 1: past the limit of 100 levels"),
        ("[" * 100_000, "nesting"),
        (BOMB, "past the limit of 1,000,000 values"),
        ("a: &a [*a]", "past the limit"),
        ("#" * (MAX_DOCUMENT_BYTES + 1), "larger than the limit of 8 MiB"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_or_excessive_yaml_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=r"^f\.yaml: .*" + message):
        parse_documents(text, "f.yaml")
