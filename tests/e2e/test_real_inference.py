"""Real llama.cpp servers as pods, real requests that queue, and the controller scaling on them."""

import itertools
import json
import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.support.cluster import assert_stays, fetch, find_program, quick_autoscaler, status, wait_until
from tests.support.small_model import small_model

PORT = 8080
CLIENTS = 6


def llama_deployment():
    container = {
        "name": "server",
        "image": "ghcr.io/ggml-org/llama.cpp:server",
        "command": ["llama-server", "--model", str(small_model()), "--port", str(PORT), "--metrics"],
        "args": ["--parallel", "2", "--ctx-size", "512", "--threads", "1", "--threads-http", "12"],
        "readinessProbe": {"httpGet": {"path": "/health", "port": PORT}},
    }
    metadata = {"labels": {"app": "llama"}, "annotations": {"sandbox.unitscale.dev/real": "true"}}
    template = {"metadata": metadata, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": "llama"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "llama"}, "spec": spec}


def ready_urls(namespace):
    return [
        f"http://{pod['status']['podIP']}:{PORT}"
        for pod in namespace.find("Pod")
        if any(container["ready"] for container in pod["status"].get("containerStatuses", []))
    ]


def test_the_controller_scales_real_llama_servers_on_their_queue(namespace, controller):
    find_program("llama-server")
    workload = llama_deployment()
    namespace.apply(workload, quick_autoscaler(workload, "requests_inflight", 4))
    (first_url,) = wait_until(lambda: ready_urls(namespace), timeout_seconds=120)
    request = {"prompt": "The capital of France is", "n_predict": 24, "temperature": 0, "ignore_eos": True}
    answers, turns, enough = defaultdict(list), itertools.count(), threading.Event()

    def ask_again_and_again():
        while not enough.is_set():
            urls = ready_urls(namespace)
            url = urls[next(turns) % len(urls)]
            answers[url].append(json.loads(fetch(f"{url}/completion", json.dumps(request).encode(), 120)))

    def replicas():
        return namespace.replicas("Deployment", "llama")

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask_again_and_again) for _ in range(CLIENTS)]
        try:
            wait_until(
                lambda: re.search(r"^llamacpp:requests_deferred [1-9]", fetch(f"{first_url}/metrics"), re.M)
            )
            wait_until(replicas, 2)
            wait_until(lambda: status(namespace, "llama")["servingUnits"], 2, timeout_seconds=120)
            wait_until(lambda: sum(map(bool, list(answers.values()))), 2, timeout_seconds=120)
            assert_stays(replicas, 2, seconds=6)  # Longer than the window and the scale-down delay.
        finally:
            enough.set()
    for client in clients:
        client.result()
    assert all("Paris" in answer["content"] for each in answers.values() for answer in each)
    wait_until(replicas, 1)
