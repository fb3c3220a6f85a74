from scripts.generate import ROOT, generated_files


def test_the_generated_files_are_current():
    stale = [path for path, text in generated_files().items() if (ROOT / path).read_text() != text]
    assert stale == [], "run `make generate`"
