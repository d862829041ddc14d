import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge import Rouge
from rouge_score.rouge_scorer import RougeScorer

from affectbench.core.errors import InputError
from affectbench.kinds.text.rouge import VARIANTS, rouge_l

WORDS = "a b c The the lips lip raised raising dying dies skies sky was AU12 naïve it's 3.5 İ"
PIECES = [f"{word} " for word in WORDS.split()] + [".", ". ", ",", "\n", "<think>"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
# Few words and long sentences give many subsequences of equal length.
tied_texts = st.lists(st.sampled_from("abcdefgh."), max_size=80).map(" ".join)


@settings(max_examples=200)
@given(texts, texts)
def test_stemmed_equals_rouge_score(reference, answer):
    expected = RougeScorer(["rougeL"], use_stemmer=True).score(reference, answer)["rougeL"].fmeasure
    assert rouge_l([reference], [answer], "stemmed")[0] == pytest.approx(expected, abs=1e-12)


@settings(max_examples=300)
@given(texts | tied_texts, texts | tied_texts)
def test_sentence_union_equals_rouge(reference, answer):
    expected = 0
    # The package raises on a text without a sentence.
    if all(text.strip() and text.strip(".") for text in (reference, answer)):
        expected = Rouge(metrics=["rouge-l"]).get_scores(answer, reference)[0]["rouge-l"]["f"]
    assert rouge_l([reference], [answer], "sentence-union")[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("variant", "column"),
    [
        ("stemmed", "rougeL_rouge_score_stem_7B_vs_32B"),
        ("sentence-union", "rougeL_rouge_pkg_7B_vs_32B"),
    ],
)
def test_matches_the_packages_on_real_descriptions(real_data, variant, column):
    folder = real_data / "answers"
    rows = pl.read_csv(folder / "qwen_rouge_expected.csv")
    for size in ("7B", "32B"):
        described = pl.read_csv(folder / f"qwen2.5-vl-{size}_dev_1.csv")
        rows = rows.join(described.select("video_name", pl.col("text").alias(size)), "video_name")
    assert len(rows) == 411
    scores = rouge_l(rows["32B"].to_list(), rows["7B"].to_list(), variant)
    assert scores == pytest.approx(rows[column].to_numpy(), abs=1e-12)


@pytest.mark.parametrize(("variant", "expected"), [("stemmed", 0.5), ("sentence-union", 1)])
def test_only_the_stemmed_variant_minds_the_order_of_sentences(variant, expected):
    assert rouge_l(["a b. c d."], ["c d. a b."], variant)[0] == pytest.approx(expected)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_blank_text_scores_zero(variant):
    scores = rouge_l(["a. ", "a. ", "a", "", ""], ["", " ", "...", "a", ""], variant)
    assert scores.tolist() == [0] * 5


@pytest.mark.parametrize(("variant", "expected"), [("stemmed", 2 / 5_003), ("sentence-union", 0.5)])
@pytest.mark.parametrize("piece", ["lips ", "lips."])
def test_scores_a_looping_answer(variant, expected, piece):
    assert rouge_l(["the lips part"], [piece * 5_000], variant)[0] == pytest.approx(expected)


def test_an_unknown_variant_names_the_known_ones():
    with pytest.raises(InputError, match="stemmed or sentence-union"):
        rouge_l(["a"], ["a"], "summary")
