"""A busy fleet to do harm around, and a controller as its operator sees it."""

import json
import urllib.error

from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import (
    condition,
    deployment,
    fetch,
    quick_autoscaler,
    status,
    wait_for_engines,
    wait_until,
)

REQUESTS_A_UNIT = 4
NAME = "llm"


class BusyFleet:
    """A Deployment and its autoscaler, under real requests that outlast the test."""

    def __init__(self, cluster, units=2, name="", **spec):
        self.namespace = cluster.namespace(name, speed=0.01)
        self.workload = deployment(NAME, replicas=units)
        self.namespace.apply(self.workload)
        self.door = self.namespace.front_door()
        self.load(units)
        self.namespace.apply(quick_autoscaler(self.workload, target=REQUESTS_A_UNIT, **spec))
        self.only_here = {"UNITSCALE_NAMESPACES": self.namespace.name}

    def load(self, units):
        self.pods = wait_for_engines(self.namespace, units)
        self.add_load(units)

    def add_load(self, units=1):
        self.door.send(units * REQUESTS_A_UNIT, output_tokens=2000)

    def replicas(self):
        return self.namespace.replicas("Deployment", NAME)

    def writes(self):
        """How often the count has been changed. A dip that is over by the time we look still shows here."""
        return self.namespace.get("Deployment", NAME)["metadata"]["generation"] - 1

    def status(self):
        return status(self.namespace, NAME)

    def condition(self, condition_type="Ready"):
        return condition(self.namespace, NAME, condition_type)

    def wait_until_settled(self, units):
        """The count is right, and the status says so."""

        def look():
            seen = self.status()
            holding = {entry["type"] for entry in seen["conditions"] if entry["status"] == "True"}
            counts = self.replicas(), seen["desiredUnits"], seen["servingUnits"]
            return counts, holding >= {"Ready", "MetricsAvailable"}

        wait_until(look, ((units,) * 3, True))


def probe(controller, path):
    """The status and the text, or (None, "") while nothing listens."""
    try:
        return 200, fetch(controller.url + path)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return None, ""


def metric(controller, name, **labels):
    """The sum of the matching series on the controller's page, or None if there is none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(probe(controller, "/metrics")[1])
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def log_lines(controller):
    return [json.loads(line) for line in controller.log().splitlines()]


def assert_unharmed(controller):
    assert controller.exit_code is None
    assert probe(controller, "/healthz")[0] == 200
    assert [line for line in log_lines(controller) if "exception" in line] == []


def installed_policy(directory, name, source):
    """The variables under which a controller finds `source`'s class `Plugin` as an installed policy."""
    (directory / f"{name}.py").write_text(source)
    package = directory / f"{name}-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(f"[unitscale.policies]\n{name} = {name}:Plugin\n")
    return {"PYTHONPATH": str(directory)}
