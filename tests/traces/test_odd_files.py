"""Whatever a file holds, the reader gives a sound trace or an InputError that names the file."""

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.fuzz_trace_reader import check

HEADERS = [
    "t,input,output",
    "t_ms,requests,total_input_tokens",
    "time,rps,mean_output_tokens",
    "date,time,input,output",
]
CELLS = [
    *["0", "1", "2", "60", "60", "0.5", "1.234", "1,5", "45000.5", "1700000000", "1700000060000"] * 4,
    *[
        "-1",
        "1e308",
        "-1e308",
        "1e-320",
        "1e15",
        "9" * 400,
        "nan",
        "inf",
        "",
        '"',
        "#",
        "\0",
        "\u0663",
        "1_0",
    ],
    *["2025-03-14 09:00:00", "2025-03-14T09:00:01+99:99", "0001-01-01 00:00:00", "9999-12-31T23:59:59Z"],
    *["01/02/25", "31.12.1969", "23:59", "Total", "true", "[]", "{}"],
]


def file_of(header, rows, delimiter):
    names = header.split(",")
    if delimiter == "json":
        pairs = (zip(names, row, strict=False) for row in rows)
        return "\n".join("{" + ",".join(f'"{name}":{cell}' for name, cell in row) + "}" for row in pairs)
    return "\n".join(delimiter.join(row[: len(names)]) for row in [names, *rows])


@given(
    st.sampled_from(HEADERS),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=4, max_size=4), max_size=4),
    st.sampled_from([",", ";", " ", "json"]),
)
def test_odd_cells_never_crash_the_reader(tmp_path_factory, header, rows, delimiter):
    check(file_of(header, rows, delimiter).encode(), tmp_path_factory.getbasetemp() / "odd")
