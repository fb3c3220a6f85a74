"""The fuzzers' checks, on inputs made of the pieces that matter, without atheris."""

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz import fuzz_arguments, fuzz_page
from tests.support.pages import reply_lengths, v0_page

LINES = v0_page(reply_lengths(300), 8, release=(0, 6, 6)).splitlines()
ODD_VALUES = ["0", "-1", "1", "21", "1e-320", "9e29", "NaN", "-0.5"]
SHELL_PIECES = [
    *"\"'`\\\n\f (){}<>;&|#=$A",
    "${",
    "$(",
    ":-",
    "<<",
    "eval ",
    "sh -c ",
    "vllm serve ",
    "--port ",
    "9",
]

edits = st.dictionaries(st.integers(0, len(LINES) - 1), st.sampled_from(ODD_VALUES), max_size=25)


@given(st.lists(edits, min_size=2, max_size=3))
def test_any_values_on_a_page_give_usable_signals_or_none(pages):
    def edited(values):
        return "".join(
            f"{line.rpartition(' ')[0]} {values[n]}\n" if n in values else f"{line}\n"
            for n, line in enumerate(LINES)
        )

    fuzz_page.check("\f".join(map(edited, pages)).encode())


@given(st.lists(st.sampled_from(SHELL_PIECES), max_size=30).map("".join))
def test_any_command_line_gives_a_launch(text):
    fuzz_arguments.check(text.encode())
