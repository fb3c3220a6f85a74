"""The connection to the operator's Prometheus, and the writing of selectors for it."""

import asyncio
import json
import os.path
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from algorithms import InputError
from autoscaler.engines.page import Keys, PageError, is_usable, name_pattern

QUERY_TIMEOUT_SECONDS = 10.0
_QUERIES_AT_ONCE = 8

T = TypeVar("T")
JsonSeries = Mapping[str, Any]


class PodLabels(NamedTuple):
    """The labels by which Prometheus says which pod it scraped."""

    pod: str = "pod"
    namespace: str = "namespace"

    def checked(self) -> "PodLabels":
        for label in self:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label):
                raise InputError(f"{label!r:.80} is not the name of a Prometheus label")
        return self


class Prometheus:
    """Every failure is a `PageError`, whose message holds no credentials."""

    def __init__(
        self,
        url: str,
        *,
        ca_bundle: Path | None = None,
        token_file: Path | None = None,
        timeout_seconds: float = QUERY_TIMEOUT_SECONDS,
    ) -> None:
        # Imported here, as a controller without Prometheus should not pay for them.
        import requests
        from prometheus_api_client import PrometheusConnect
        from urllib3 import Retry

        _check_url(url)
        self._token_file = token_file
        self._timeout_seconds = timeout_seconds
        session = requests.Session()
        session.trust_env = False
        session.verify = str(ca_bundle) if ca_bundle else True
        # The next tick is the retry.
        self._client = PrometheusConnect(
            url.rstrip("/"),
            session=session,
            retry=Retry(total=0, read=False),
            timeout=timeout_seconds,
            auth=self._sign if token_file else None,
        )
        self._threads = ThreadPoolExecutor(_QUERIES_AT_ONCE, "prometheus")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    async def in_thread(self, ask: Callable[[], T]) -> T:
        """The client blocks, so the controller calls it through this."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, ask)

    def query(self, promql: str, at_unix_seconds: float | None = None) -> list[Any]:
        parameters: dict[str, object] = {"timeout": self._timeout_seconds}
        if at_unix_seconds is not None:
            parameters["time"] = at_unix_seconds
        return self._guarded(lambda: self._client.custom_query(promql, parameters))

    def query_range(self, promql: str, start: int, end: int, step_seconds: int) -> list[Any]:
        times = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
        return self._guarded(lambda: self._client.custom_query_range(promql, *times, f"{step_seconds}s"))

    def now_unix_seconds(self) -> float:
        """Samples are aged by Prometheus's own clock, which need not agree with ours."""
        match self.query("time()"):
            case [int() | float() as now, _]:
                return float(now)
        raise PageError("the reply is not that of a Prometheus API")

    def _sign(self, request: Any) -> Any:
        # Read each time, as projected tokens rotate.
        if self._token_file:
            request.headers["Authorization"] = f"Bearer {self._token_file.read_text().strip()}"
        return request

    def _guarded(self, ask: Callable[[], Any]) -> list[Any]:
        import requests
        from prometheus_api_client import PrometheusApiClientException

        try:
            return list(ask())
        except PrometheusApiClientException as error:
            raise PageError(f"Prometheus answered {_refusal(str(error))}") from None
        except requests.Timeout:
            raise PageError(f"Prometheus did not answer within {self._timeout_seconds:g}s") from None
        except requests.exceptions.SSLError:
            raise PageError("Prometheus has no certificate that the CA bundle vouches for") from None
        except (KeyError, TypeError, ValueError):
            raise PageError("the reply is not that of a Prometheus API") from None
        except requests.RequestException:
            raise PageError("Prometheus cannot be reached") from None
        except OSError as error:
            raise PageError(f"a file for reaching Prometheus cannot be read: {error}") from None


def quoted(text: str) -> str:
    """A PromQL string, whose escapes are a superset of JSON's."""
    return json.dumps(text, ensure_ascii=False)


def pods_matcher(labels: PodLabels, namespace: str, pod_names: Collection[str]) -> str:
    """Short however many pods there are. The caller drops the other pods that it matches."""
    prefix = os.path.commonprefix(list(pod_names))  # noqa: RUF071 - these are not paths
    return f"{labels.namespace}={quoted(namespace)},{labels.pod}=~{quoted(re.escape(prefix) + '.*')}"


def names_matcher(names: Iterable[str]) -> str:
    return f"__name__=~{quoted(name_pattern(names))}"


def sample_key(labels: Mapping[str, str]) -> bytes:
    """The series as it stood on the page, where a label of the target took its label's name."""
    restored = {
        name.removeprefix("exported_"): value
        for name, value in labels.items()
        if name.startswith("exported_")
    }
    pairs = (
        f"{name}={quoted(value)}" for name, value in {**labels, **restored}.items() if name != "__name__"
    )
    return f"{labels.get('__name__', '')}{{{','.join(pairs)}}}".encode(errors="replace")


def pages_by_time(series: Iterable[JsonSeries]) -> list[tuple[float, Keys, list[float]]]:
    """One target's series, put back together into the pages that they were scraped from."""
    pages: dict[float, dict[bytes, float]] = {}
    for each in series:
        key = sample_key(each["metric"])
        for unix_seconds, text in each.get("values", ()):
            if is_usable(value := float(text)):
                pages.setdefault(unix_seconds, {})[key] = value
    return [(when, tuple(page), list(page.values())) for when, page in sorted(pages.items())]


def by_pod_and_target(
    series: Iterable[JsonSeries], pod_label: str
) -> dict[str, dict[tuple[str, ...], list[JsonSeries]]]:
    """Two jobs, or two Prometheus replicas, may have scraped the same pod."""
    pods: dict[str, dict[tuple[str, ...], list[JsonSeries]]] = {}
    for each in series:
        labels = each["metric"]
        target = tuple(labels.get(name, "") for name in ("job", "instance", "service", "prometheus_replica"))
        pods.setdefault(labels.get(pod_label, ""), {}).setdefault(target, []).append(each)
    return pods


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("the Prometheus address must be a URL such as http://prometheus:9090")


def _refusal(message: str) -> str:
    """The status and Prometheus's own words, out of the client's `repr` of the whole reply."""
    status = re.search(r"\d{3}", message)
    reason = re.search(r'"error":\s*"(.*)"', message[:2000])
    words = reason[1].replace("\\", "")[:300] if reason else ""
    return f"HTTP {status[0] if status else '?'}" + (f": {words}" if words else "")
