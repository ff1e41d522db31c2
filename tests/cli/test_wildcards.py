"""What a Unix shell does to an argument, and Windows leaves to us."""

from tallybayes.cli import with_wildcards_expanded


def test_only_a_star_that_matches_is_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.csv", "a.csv", "[1].tsv", "x"):
        (tmp_path / name).touch()
    found = with_wildcards_expanded(["?.c*", "[1]*", "*.json", "?", "$PATH"])
    assert found == ["a.csv", "b.csv", "[1].tsv", "*.json", "?", "$PATH"]
