"""A real Prometheus on loopback."""

import json
import signal
import socket
import subprocess
import time
import urllib.request

from simulator.sandbox.programs import find_program


class PrometheusServer:
    """`targets` are (address, path, labels)."""

    def __init__(self, folder, targets, scrape_interval="250ms"):
        self._folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{self._address}"
        groups = [
            {"targets": [address], "labels": {"__metrics_path__": path, **labels}}
            for address, path, labels in targets
        ]
        job = {
            "job_name": "pods",
            "static_configs": groups,
        }
        config = {"global": {"scrape_interval": scrape_interval}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(config))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        flags = [f"--web.listen-address={self._address}"]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [find_program("prometheus"), *flags], cwd=self._folder, stderr=log
            )
        deadline = time.monotonic() + 60
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError((self._folder / "log").read_text()[-2000:])
            time.sleep(0.05)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def _is_ready(self):
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{self.url}/-/ready", timeout=5
            ).close()
        except OSError:
            return False
        return True
