"""Fuzz the trace reader: any file is either a valid trace or an InputError.

pip install atheris
python -m tests.fuzz.fuzz_trace_reader -max_total_time=120
"""

import sys
import tempfile
import warnings
from pathlib import Path


def check(data, path):
    from algorithms import InputError
    from simulator.report.wording import trace_text
    from simulator.traces import open_trace
    from tests.support.traces import arrays

    path.write_bytes(data)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            trace = open_trace(path, skip_bad_rows=len(data) % 4 == 0)
    except InputError as error:
        assert str(path) in str(error)
        return
    trace_text(trace, 1)
    if 0 < trace.expected_requests < 100_000:
        assert len(arrays(trace)[0]) == trace.expected_requests


def main():
    import atheris

    with atheris.instrument_imports(include=["simulator.traces"]):
        from tests.traces.test_spellings import SPELLINGS

    series = ["t_s,requests\n0,15\n60,9\n180,4\n", "time,rps,avg_input_tokens\n0,1.5,10\n9,2,\n"]
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate([*SPELLINGS.values(), *series]):
            (corpus / str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
        arguments = [*sys.argv, f"-artifact_prefix={tempfile.gettempdir()}/", "-max_len=600", str(corpus)]
        atheris.Setup(arguments, lambda data: check(data, Path(folder, "trace")))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
