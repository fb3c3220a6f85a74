import pytest
import yaml

from autoscaler.check.structure import check_structure

PLAIN_VALUES = {"string": "1", "integer": 1, "number": 1, "boolean": True}


def filled_in(schema):
    """An object with every field that the schema allows."""
    if schema.get("type") == "array":
        return [filled_in(schema["items"])]
    if schema.get("type") != "object":
        return PLAIN_VALUES[schema.get("type", "string")]
    fields = schema.get("properties", {})
    if isinstance(schema.get("additionalProperties"), dict):
        fields = {"any": schema["additionalProperties"]}
    return {name: filled_in(field) for name, field in fields.items()}


@pytest.mark.parametrize(
    "name",
    [
        "lws",
        "aibrix-rayclusterfleet",
        "aibrix-stormservice",
        "kuberay-rayservice",
        "dynamo-graphdeployment",
        "dynamo-v1beta1/dynamo-graphdeployment",
    ],
)
def test_no_field_that_a_real_crd_allows_is_taken_for_malformed_or_dropped(shared_data, name):
    crd = yaml.load((shared_data / "crds" / f"{name}.yaml").read_text(), yaml.CSafeLoader)
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    manifest = filled_in(schema)
    check_structure(manifest)
    assert manifest == filled_in(schema)
