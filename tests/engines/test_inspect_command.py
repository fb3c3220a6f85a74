import asyncio
import gzip
import json

import pytest
from typer.testing import CliRunner

from algorithms import InputError
from autoscaler.cli.main import app
from tests.support.data import shared_files
from tests.support.engine_servers import asynchronous, open_bench
from tests.support.pages import reply_lengths, v0_page, vllm_page


def inspect(*words):
    return CliRunner().invoke(app, ["inspect", *map(str, words)], catch_exceptions=False)


def as_json(*words):
    return json.loads(inspect(*words, "--json").stdout)


def saved(folder, *pages):
    paths = [folder / f"{index}.prom" for index in range(len(pages))]
    for path, page in zip(paths, pages, strict=True):
        path.write_bytes(page if isinstance(page, bytes) else page.encode())
    return paths


@pytest.mark.parametrize("path", shared_files("metrics/*.prom"))
def test_each_published_page_gives_its_expected_values(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    found = as_json(path)
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_real_llama_cpp_pages_give_the_tokens_that_the_clients_saw(shared_data):
    found = as_json(*sorted((shared_data / "live/llama.cpp-b9222").glob("*.prom")))
    assert found["corrected"] == {
        "requests": None,
        "prompt_tokens": 3156,
        "generation_tokens": 2290,
        "tpot_seconds": None,
    }
    assert found["missing"]["request_rate"] == "llamacpp does not report it"


@pytest.mark.parametrize(
    "save",
    [
        lambda page: page.encode("utf-8-sig"),
        lambda page: page.replace("\n", "\r\n").encode("utf-16"),
        lambda page: page.replace("\n", "\r").encode(),
        lambda page: page.rstrip().encode(),
        lambda page: gzip.compress(page.encode()),
    ],
)
def test_a_page_saved_in_another_spelling_reads_the_same(tmp_path, save):
    page = vllm_page(3, 4, kv=0.5, requests=9, tokens=70)
    plain, other = saved(tmp_path, page, save(page))
    assert as_json(other) == as_json(plain)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("", "empty"),
        ("<html>502 Bad Gateway</html>\n", "HTML"),
        ("a,b\n1,2\n", "no series of a known engine"),
        (vllm_page()[:100], "cut off"),
        (gzip.compress(b"#" * 9_000_000), "larger than 8 MiB"),
    ],
    ids=["empty", "html", "csv", "cut", "bomb"],
)
def test_a_file_that_is_no_page_is_refused_by_name(tmp_path, page, cause):
    with pytest.raises(InputError, match=rf"0\.prom: .*{cause}"):
        inspect(*saved(tmp_path, page))


def test_pages_of_two_engines_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"1\.prom: this page is tgi's"):
        inspect(*saved(tmp_path, vllm_page(), "tgi_queue_size 1\n"))


def test_a_restart_between_pages_is_counted_through_and_warned_of(tmp_path):
    result = inspect(*saved(tmp_path, *(vllm_page(requests=n) for n in (100, 160, 9))), "--json")
    assert json.loads(result.stdout)["corrected"]["requests"] == 69
    assert "restarted" in result.stderr


def test_rates_are_given_only_with_an_interval(tmp_path):
    pages = saved(tmp_path, vllm_page(requests=10), vllm_page(requests=70))
    assert "--interval" in as_json(*pages)["missing"]["request_rate"]
    assert as_json(*pages, "--interval", "12")["signals"]["request_rate"] == 5


def test_people_are_told_what_is_corrected_and_why(tmp_path):
    pages = saved(tmp_path, *(v0_page(reply_lengths(count), 8) for count in (10, 20)))
    text = inspect(*pages, "--engine-args", "vllm serve m --num_scheduler_steps=8").stdout
    assert "N=8 (--num-scheduler-steps 8): generation tokens about x8, TPOT /8" in text
    assert text.splitlines()[-1].split() == ["tpot_seconds", "0.16", "0.02"]


@asynchronous
async def test_a_url_is_read_twice_and_asked_for_its_version():
    async with open_bench() as bench:
        pages = iter([v0_page([20] * 2), v0_page([20] * 5)])
        server = await bench.server(lambda request: next(pages))
        server.version = "0.5.5"
        words = (
            f"http://127.0.0.1:{server.port}",
            "--interval",
            "10ms",
            "--engine-args",
            "--num-scheduler-steps 8",
        )
        found = await asyncio.to_thread(as_json, *words)
    assert (found["corrected"]["requests"], found["skewed"]) == (3, False)
