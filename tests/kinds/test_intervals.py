"""Spotting: the scores against a brute-force oracle, the files, the spotter and its outputs."""

import itertools
import tracemalloc

import numpy as np
import pytest
from command_line import cli, cli_json, codes, refusal
from PIL import Image
from sklearn.metrics import precision_recall_fscore_support
from spotting_look_alikes import HEADERS, write_long_videos, write_megc_list, write_rows

import affectbench

GOLD = [
    ("a", "v1", 10, 19, "micro", "happiness"),
    ("a", "v2", None, None, None, None),
    ("b", "v1", 10, 49, "macro", "surprise"),
]
SPOT = ("run", "custom/spotting", "--model", "flow-spotter")


def command(folder, predicted, gold=GOLD, headers=HEADERS):
    files = write_rows(folder / "pred.csv", predicted, headers), write_rows(folder / "gt.csv", gold)
    return "score", "custom/spotting", files[0], "--data", files[1]


def values(result):
    return {key: metric["value"] for key, metric in result["metrics"].items()}


def overlap(first, second):
    one, other = (set(range(row[2], row[3] + 1)) for row in (first, second))
    same = first[:2] == second[:2] and first[4] == second[4]
    return same * len(one & other) / len(one | other)


def best_pairs(gold, predicted):
    """Tries every way to give each gold a prediction of its own."""
    options = [[None, *(p for p in predicted if overlap(g, p) >= 0.5)] for g in gold]
    ways = ([*filter(all, zip(gold, w, strict=True))] for w in itertools.product(*options))
    ways = [way for way in ways if len({p for _, p in way}) == len(way)]
    return max(ways, key=lambda way: (len(way), sum(overlap(*pair) for pair in way)))


@pytest.mark.parametrize("seed", range(3))
def test_the_scores_equal_an_oracle(seed, tmp_path):
    rng, emotions = np.random.default_rng(seed), ["anger", "fear", "happiness"]
    videos = [(f"s{n // 4}", f"v{n % 4}") for n in range(24)]

    def draw(video, count):
        for onset in rng.choice(600, count, replace=False).tolist():
            kind = rng.choice(["micro", "macro"], p=[0.8, 0.2])
            yield (*video, onset, onset + int(rng.integers(200, 900)), kind, rng.choice(emotions))

    gold, predicted = ([row for video in videos for row in draw(video, n)] for n in (4, 3))
    pairs = [p for v in videos for p in best_pairs([g for g in gold if g[:2] == v], predicted)]
    true, said = ([pair[side][5] for pair in pairs] for side in (0, 1))
    precision, recall, *_ = precision_recall_fscore_support(true, said, average="macro")
    rows = [*gold, *predicted]
    wanted = {"spot_f1": 2 * len(pairs) / len(rows)}
    for kind in ("micro", "macro"):
        found = sum(g[4] == kind for g, _ in pairs)
        wanted[f"spot_f1_{kind}"] = 2 * found / sum(row[4] == kind for row in rows)
    wanted["analysis_f1"] = 2 * precision * recall / (precision + recall)
    wanted["strs"] = wanted["spot_f1"] * wanted["analysis_f1"]
    words = command(tmp_path, predicted[::-1], gold)
    assert values(result := cli_json(*words)) == pytest.approx(wanted)
    assert (result["interval"]["unit"], result["samples"]) == ("group", 24)
    shared = sum(any(overlap(g, p) >= 0.5 for p in predicted) for g in gold)
    assert shared > len(pairs)
    official = values(cli_json(*words, "--matching", "official"))
    assert official["spot_f1"] == pytest.approx(2 * shared / len(rows))


@pytest.mark.parametrize(
    ("predicted", "f1"),
    [
        ([("a", "v1", 10, 14)], 2 / 3),  # Five frames of ten, and b keeps its miss.
        ([("a", "v1", 10, 13)], 0),
        ([("a", "v1", 10, 19), ("a", "v2", 10, 19)], 2 / 4),
        ([("a", "v1", 10, 19), ("a", "v1", 10, 19)], 2 / 4),
        ([("a", "v1", 10, 19, "Macro-expression")], 0),
        ([("A", "v01", -1, 18), ("b", "v1.mp4", 10, 49)], 2 / 4),
        ([("a", "v1", None, None)], 0),
    ],
)
def test_small_cases(predicted, f1, tmp_path):
    assert values(cli_json(*command(tmp_path, predicted)))["spot_f1"] == pytest.approx(f1)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (("a", "v1", 20, 10, "micro", "happy"), "ends before it starts"),
        (("a", "v1", 0.5, 1.5, "micro", "happy"), "whole frame numbers"),
        (("a", "v9", 1, 9, "micro", "happy"), "'a/v9' is not in the data"),
        (("b", "v2", 1, 9, "micro", "happy"), "'b/v2' is not in the data"),
        (("a", "v1", 1, 9, "micro", "joyous!"), "no emotion of the gold"),
        (("a", "v1", 1, 9, "tiny", "happy"), "neither micro nor macro"),
    ],
)
def test_a_bad_prediction_is_named_by_its_row(row, words, tmp_path):
    message = " ".join(refusal(*command(tmp_path, [GOLD[0], row])).split())
    assert "pred.csv, row 3" in message
    assert words in message


@pytest.mark.parametrize(
    "row", [("b", "v1", 9, 8, "micro", "fear"), GOLD[0], ("NaN", *GOLD[0][1:])]
)
def test_bad_gold_is_named_by_its_row(row, tmp_path):
    assert "gt.csv, row 5" in refusal(*command(tmp_path, GOLD, [*GOLD, row]))


def test_a_name_of_two_subjects_needs_its_subject(tmp_path):
    assert "Give its subject" in refusal(*command(tmp_path, [("v1", 1, 9)], headers=HEADERS[1:]))


def test_seeds_and_other_headers(tmp_path):
    rows = [("a", "v1", 10, 19, 0), ("b", "v1", 10, 49, 0), ("a", "v1", 10, 19, 1)]
    words = command(tmp_path, rows, headers=("subject", "video", "from", "to", "seed"))
    result = cli_json(*words, "--column", "onset=from", "--column", "offset=to")
    assert result["metrics"]["spot_f1"]["by_seed"] == pytest.approx([1, 2 / 3])


def test_only_the_official_rule_compares_with_a_figure_that_it_changes(tmp_path, monkeypatch):
    from affectbench.scoring.evaluate import DOUBTS

    monkeypatch.delitem(DOUBTS, "count-differs")
    file, out = write_megc_list(tmp_path / "data"), tmp_path / "run"
    name = "spotting/casme-squared"
    own = cli_json("score", name, file, "--data", tmp_path / "data", "--out", out)
    official = cli_json("score", name, out, "--matching", "official")
    assert "count-differs" in codes(own)
    assert [values(one)["spot_f1"] for one in (own, official)] == pytest.approx([4 / 6, 1])
    assert {one["metric"] for one in own["published"] if one["comparable"]} == {"spot_f1_micro"}
    assert all(one["comparable"] for one in official["published"])


def test_runs_are_compared_by_subject_and_drawn(tmp_path):
    gold = [(f"s{n}", video, 10, 19) for n in range(8) for video in "xy"]
    for name, rows in (("all", gold), ("one", gold[:2])):
        cli(*command(tmp_path, rows, gold), "--out", tmp_path / name, "--name", name)
    runs = tmp_path / "all", tmp_path / "one"
    # Seven subjects differ, and two of their 2⁷ swaps are as extreme.
    assert "'p_value': 0.015625" in str(cli_json("compare", *runs))
    cli("report", *runs, "--out", tmp_path / "report.html")
    assert "Timeline" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    write_long_videos(folder)
    return folder


CLASSIFIER = """
import numpy as np

class Upper:
    classes, inputs = ["surprise", "happiness"], ["clip", "onset", "image"]

    def predict(self, samples):
        assert all(s.clip.shape == (16, 224, 224, 3) for s in samples)
        moved = [np.abs(s.image - s.input("onset").astype(float)) for s in samples]
        return [[one[:112].mean(), one[112:].mean()] for one in moved]
"""


def test_a_classifier_behind_the_spotter_in_run_and_predict(videos, tmp_path):
    (tmp_path / "own.py").write_text(CLASSIFIER)
    model = "--model", "spot-then-recognise", "--set", f"classifier={tmp_path}/own.py:Upper"
    model += "--detect", "none"
    ran = cli_json("run", "custom/spotting", *model, "--data", videos, "--out", tmp_path / "run")
    assert values(ran)["strs"] == 1
    cli("predict", videos, *model, "--out", tmp_path / "out")
    scored = cli_json(
        "score", "custom/spotting", tmp_path / "out/predictions.csv", "--data", videos
    )
    assert values(scored) == values(ran)
    assert (tmp_path / "out/s0/v1.annotated.mp4").is_file()


def test_a_longer_video_takes_no_more_memory(videos, tmp_path):
    write_long_videos(tmp_path / "long", subjects=1, events=10)
    peaks = []
    for folder in (videos, videos, tmp_path / "long"):  # The first also imports.
        tracemalloc.start()
        affectbench.predict(folder / "s0/v1.mp4", "flow-spotter", tmp_path / "out", detect="none")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_audit_reads_long_videos_and_export_declines(videos, tmp_path):
    assert cli_json("audit", "custom/spotting", "--data", videos)["findings"] == []
    words = "export", "custom/spotting", "--data", videos, "--out", tmp_path / "out"
    assert "can't write the input 'video'" in refusal(*words)


class Bright:
    def predict(self, samples):
        lit = ([f.index for f in s.input("video") if f.pixels.any()] for s in samples)
        return [[{"onset": own[0], "offset": own[-1], "type": "micro"}] for own in lit]


def test_an_own_spotter_on_the_releases_folders_of_frames(tmp_path):
    write_megc_list(data := tmp_path / "data")
    (folder := data / "rawpic/s16/16_0101teeth").mkdir(parents=True)
    for number in range(1, 70):
        Image.new("L", (8, 8), 255 * (50 <= number <= 59)).save(folder / f"img{number:03}.png")
    result = affectbench.run("spotting/casme-squared", Bright, data, tmp_path / "run")
    packed = affectbench.pack(result, tmp_path / "run.zip")
    assert affectbench.verify(packed.file, data).result.metrics == result.metrics
    # The videos that are absent keep their two misses.
    assert (result.metrics["spot_f1"].value, result.failures["unreadable"]) == (0.5, 2)


def test_matching_is_refused_for_classes(tmp_path):
    file = write_rows(tmp_path / "p.csv", [("a", "fear", "fear")], ("id", "gold", "prediction"))
    words = "score", "custom/emotion", file, "--matching", "official"
    assert "no use for --matching" in refusal(*words)


def test_a_run_needs_the_videos(tmp_path):
    gold = write_rows(tmp_path / "gt.csv", GOLD)
    assert "enough for `score`" in refusal(*SPOT, "--data", gold, "--out", tmp_path / "run")


@pytest.mark.slow
@pytest.mark.usefixtures("yunet")
def test_motion_in_real_faces_is_found_and_shuffled_gold_is_not(london, tmp_path):
    rows = write_long_videos(tmp_path / "data", london, 10, 4, size=160, strength=0.06)
    data = "--data", tmp_path / "data", "--detect", "yunet"
    found = values(cli_json(*SPOT, *data, "--out", tmp_path / "run"))
    moved = [(f"s{(int(row[0][1:]) + 1) % 10}", *row[1:]) for row in rows]
    ends = {row[0]: row[3] for row in rows}  # Gold beyond a video's end would be refused.
    write_rows(tmp_path / "data/labels.csv", [row for row in moved if row[2] <= ends[row[0]]])
    shuffled = values(cli_json(*SPOT, *data, "--out", tmp_path / "shuffled"))
    assert found["spot_f1"] > 0.8
    assert shuffled["spot_f1"] < 0.25


MANY = [("a", "v1", 300 * n, 300 * n + 59, "macro", "happiness") for n in range(1, 7)]


@pytest.mark.parametrize("own", [("pred_start", "pred_end"), ("onset_hat", "offset_hat")])
def test_answers_beside_a_copy_of_the_gold_are_those_scored(own, tmp_path):
    shifts = (0, 0, 0, 100, 100, 100)
    rows = [(*g, g[2] + s, g[3] + s, "sad") for g, s in zip(MANY, shifts, strict=True)]
    words = command(tmp_path, rows, MANY, (*HEADERS, *own, "emotion_hat"))
    assert values(cli_json(*words)).items() >= {"spot_f1": 0.5, "analysis_f1": 0}.items()
    rival = command(tmp_path, rows, MANY, (*HEADERS, "start", "end", "note"))
    assert "--column onset=HEADER" in refusal(*rival)


@pytest.mark.parametrize("factor", [1 / 30, 1000 / 30])
def test_times_are_not_taken_for_frames(factor, tmp_path):
    rows = [("a", "v1", round(g[2] * factor), round(g[3] * factor)) for g in MANY]
    words = command(tmp_path, rows, MANY)
    assert "may be seconds" in refusal(*words)
    assert values(cli_json(*words, "--column", "onset=onset"))["spot_f1"] == 0
    words = command(tmp_path, rows, MANY, ("subject", "video", "start_time", "end_time"))
    named = "--column", "onset=start_time", "--column", "offset=end_time"
    assert "holds times" in refusal(*words, *named)


def test_a_run_refuses_gold_beyond_the_videos_end(tmp_path):
    write_long_videos(tmp_path / "own", subjects=1, events=1, size=48)
    write_rows(tmp_path / "own" / "labels.csv", [("s0", "v1", 3333, 3700)])
    flags = "--data", tmp_path / "own", "--detect", "none", "--out", tmp_path / "run"
    assert "onset at frame 3333" in refusal(*SPOT, *flags)


def test_a_video_spelt_in_two_ways_is_refused(tmp_path):
    gold = [*GOLD, ("a", "v1.mp4", 50, 59, "micro", "happiness")]
    assert "row 5" in refusal(*command(tmp_path, GOLD, gold))


def test_stacked_runs_are_not_pooled(tmp_path):
    rows = [(*row, run) for run in (0, 1) for row in MANY]
    words = command(tmp_path, rows, MANY, (*HEADERS, "run"))
    assert "--column seed=run" in refusal(*words)
    assert values(cli_json(*words, "--column", "seed=run"))["spot_f1"] == 1
