import pytest

import lmstab
from lmstab.text.vocabulary import Vocabulary


@pytest.mark.parametrize("max_lookup_types", [0, 100])
@pytest.mark.parametrize(
    ("lowercase", "expected"), [(False, [0, 1, 3, 1, 1, 4]), (True, [0, 1, 3, 2, 1, 4])]
)
def test_get_ids_matches_by_scan_and_by_lookup(monkeypatch, max_lookup_types, lowercase, expected):
    monkeypatch.setattr("lmstab.text.vocabulary.MAX_LOOKUP_TYPES", max_lookup_types)
    vocabulary = Vocabulary.from_tokens(["a", "b", "▁"], lowercase)
    assert vocabulary.get_ids(Vocabulary.from_tokens(["b", "A", "z", " "])).tolist() == expected


def test_first_and_later_lookups_agree_in_large_vocabulary():
    vocabulary = Vocabulary.from_tokens(map(str, range(100_000)))
    types = Vocabulary.from_tokens(["99999", "z", "7"])
    for _ in range(2):
        assert vocabulary.get_ids(types).tolist() == [0, 1, 100_001, 1, 9]


@pytest.mark.parametrize("spelling", ["don’t", "donʼt", "don´t", "do\N{SOFT HYPHEN}n't"])
@pytest.mark.parametrize("suffix", [None, ".lmstab", ".arpa"])
def test_words_model_normalizes_tokens_as_its_text(tmp_path, spelling, suffix):
    model = lmstab.fit(lmstab.Corpus.from_texts([f"I {spelling} go. I {spelling}."]), order=2)
    if suffix:
        model.save(tmp_path / f"model{suffix}")
        model = lmstab.load_model(tmp_path / f"model{suffix}")
    assert model.prob(spelling, ["I"]) == model.prob("don't", ["I"]) > model.prob("zzz", ["I"])
    assert model.prob("go", [spelling]) == model.prob("go", ["don't"])
    expected = model.surprisal([["I", "don't"]])["bits"].tolist()
    for filler_count in (1, 3000):
        text = [["I", spelling], list(map(str, range(filler_count)))]
        assert model.surprisal(text)["bits"][:3].tolist() == pytest.approx(expected)


def test_whitespace_model_distinguishes_apostrophes():
    model = lmstab.fit([["I", "don't"]], order=1)
    assert model.evaluate([["don’t"]]).unknown == 1


def test_vocabulary_list_is_normalized_as_words_corpus():
    corpus = lmstab.Corpus.from_texts(["I don’t"]).with_vocabulary(["don’t"])
    assert list(corpus) == [["<unk>", "don't"]]
