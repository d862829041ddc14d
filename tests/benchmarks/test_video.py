"""The video sets' readers and scores."""

import shutil
from functools import partial

import field_look_alikes as field
import numpy as np
import polars as pl
import pytest
from command_line import cli, cli_json, codes, refusal
from facial_r1_look_alikes import write
from field_look_alikes import CREMA_D_CLIPS, DFEW_CLIPS, FERV39K_CLIPS, MAFW_CLIPS
from prediction_files import notice
from sklearn.metrics import accuracy_score, recall_score

SEES_RED = f"{field.__file__}:SeesRed"
FERV39K_TEST = [clip for clip in FERV39K_CLIPS if clip.part == "test"]
CLIPS = {"dfew": DFEW_CLIPS, "ferv39k": FERV39K_TEST, "mafw": MAFW_CLIPS, "crema-d": CREMA_D_CLIPS}
WRITERS = {"dfew": field.dfew, "ferv39k": field.ferv39k, "mafw": field.mafw}
WRITERS["crema-d"] = field.crema_d
DFEW_LISTS = "EmoLabel_DataSplit/test(single-labeled)"
FERV39K_LIST = "4_setups/All_scenes/test_All.csv"
MAFW_LIST = "Train & Test Set/single/no_caption/set_2/test.txt"
LAYOUTS = pytest.mark.parametrize(
    ("name", "layout"),
    [
        *((name, {}) for name in WRITERS),
        ("dfew", {"first": 0}),
        ("dfew", {"first": 0, "s2d": True}),
        ("ferv39k", {"s2d": True}),
    ],
    ids=str,
)


def scoring(name, folder, spelled=str, **layout):
    """The words that score what each clip looks like, against label files alone."""
    rows = (f"{spelled(clip.id)},{clip.looks}" for clip in CLIPS[name])
    file = write(folder / "mine.csv", ["id,prediction", *rows])
    return (
        "score",
        f"video/{name}",
        file,
        "--data",
        WRITERS[name](folder / name, frames=0, **layout),
    )


def assert_fold_means(result, clips):
    parts = sorted({clip.part for clip in clips})
    folds = [[(c.label, c.looks) for c in clips if c.part == part] for part in parts]
    for key, metric in (
        ("accuracy", accuracy_score),
        ("uar", partial(recall_score, average="macro")),
    ):
        expected = np.mean([metric(*zip(*fold, strict=True)) for fold in folds])
        assert result["metrics"][key]["value"] == pytest.approx(expected)
    assert (result["headline"], result["samples"]) == ("accuracy", len(clips))


@LAYOUTS
def test_label_files_alone_give_the_ids_labels_folds_and_scores(name, layout, tmp_path):
    result = cli_json(*scoring(name, tmp_path, **layout), "--out", tmp_path / "run")
    assert_fold_means(result, CLIPS[name])
    cli("report", tmp_path / "run", "--per-sample", "--out", tmp_path / "rows.csv")
    rows = pl.read_csv(tmp_path / "rows.csv", infer_schema=False)
    assert dict(rows.select("id", "gold").rows()) == {clip.id: clip.label for clip in CLIPS[name]}
    if name != "ferv39k":
        assert dict(rows.select("id", "fold").rows()) == {c.id: c.part for c in CLIPS[name]}
        assert (
            result["aggregations"]["pooled"]["accuracy"] != result["metrics"]["accuracy"]["value"]
        )


def test_a_padded_number_is_found_under_a_folder(tmp_path):
    result = cli_json(*scoring("mafw", tmp_path, spelled="frames/{}".format))
    assert_fold_means(result, CLIPS["mafw"])


@pytest.mark.parametrize("name", WRITERS)
def test_a_run_finds_each_clip_and_wants_no_apex(name, tmp_path):
    data = WRITERS[name](tmp_path / "data", frames=1)
    words = ("--detect", "none") * (name == "crema-d")
    words += ("--model", SEES_RED, "--data", data, "--out", tmp_path / "run", "--no-audit")
    result = cli_json("run", f"video/{name}", *words)
    assert_fold_means(result, CLIPS[name])
    assert not result["fallbacks"]
    assert not any("apex" in code for code in codes(result))
    assert "16 frames by uniform sampling" in result["choices"]["packaging"]
    if name == "crema-d":
        assert result["interval"]["units"] == 6  # The actors.


@pytest.mark.parametrize(
    ("name", "spelled"),
    [("dfew", int), ("mafw", "{}.mp4".format), ("crema-d", "VideoFlash/{}.flv".format)],
)
def test_predictions_may_name_clips_as_the_data_set_does(name, spelled, tmp_path):
    assert_fold_means(cli_json(*scoring(name, tmp_path, spelled)), CLIPS[name])


@pytest.mark.parametrize("spelled", ["{}.mp4", "/clips/{}/"])
def test_a_clip_may_be_named_as_a_video_or_a_folder(spelled, tmp_path):
    assert_fold_means(cli_json(*scoring("dfew", tmp_path, spelled.format)), DFEW_CLIPS)


@pytest.mark.parametrize("first", [0, 1])
def test_a_models_class_order_leaves_dfews_gold_alone(first, tmp_path):
    words, order = scoring("dfew", tmp_path, first=first), sorted({c.label for c in DFEW_CLIPS})
    write(words[2], ["id,prediction", *(f"{c.id},{order.index(c.looks)}" for c in DFEW_CLIPS)])
    assert_fold_means(cli_json(*words, "--classes", ",".join(order)), DFEW_CLIPS)


def test_a_mean_over_absent_or_lopsided_folds_says_so(tmp_path):
    rows = ["id,prediction,gold", *(f"{c.id},{c.looks},{c.label}" for c in DFEW_CLIPS)]
    own = "score", "video/dfew", write(tmp_path / "own.csv", rows)
    assert "--aggregation pooled" in refusal(*own)
    pooled = cli_json(*own, "--aggregation", "pooled")
    assert "too narrow" in notice(pooled, "gold-unchecked")
    words, first = scoring("dfew", tmp_path), DFEW_CLIPS[0].part
    kept = [DFEW_CLIPS[0], *(clip for clip in DFEW_CLIPS if clip.part != first)]
    write(words[2], ["id,prediction", *(f"{clip.id},{clip.looks}" for clip in kept)])
    assert "folds have 1 to" in notice(cli_json(*words, "--partial"), "partial")


def test_ferv39k_is_sliced_by_scene(tmp_path):
    scenes = cli_json(*scoring("ferv39k", tmp_path), "--by", "scene")["slices"]["scene"]
    assert {scene["name"]: scene["samples"] for scene in scenes} == {"Action": 7, "TalkShow": 7}


def test_dfews_codes_are_refused_where_they_could_start_at_either(tmp_path):
    words = scoring("dfew", tmp_path)
    for file in (tmp_path / "dfew" / DFEW_LISTS).iterdir():
        file.write_text(file.read_text().replace(",7\n", ",6\n"))
    assert "neither the code 0 nor 7" in refusal(*words)
    named = ",".join(f"{code}={name}" for code, name in enumerate(field.SEVEN, 1))
    assert cli_json(*words, "--classes", named)["per_class"]["disgust"]["gold"] == 10


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "said"),
    [
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "17,1", "17,0", "set_2.csv, row 2 has the code 0"),
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "17,1", "17,9", "set_2.csv, row 2: "),
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "17,1", "1,1", "row 2: the clip 00001 is in"),
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "17,1", "x,1", "row 2: 'x' is no clip's number"),
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "17,1", "\uff117,1", "7' is no clip's number"),
        ("dfew", f"{DFEW_LISTS}/set_2.csv", "label", "class", "set_2.csv has no 'label'"),
        ("ferv39k", FERV39K_LIST, " Sad", " Bored", "test_All.csv, row 2: the gold label 'Bored'"),
        ("ferv39k", FERV39K_LIST, " Sad", " 3", "test_All.csv, row 2: "),
        ("ferv39k", FERV39K_LIST, "Action/Sad/", "", "row 2: this is no clip's name"),
        ("ferv39k", FERV39K_LIST, "Sad/0015", "Sad/0001", "Action/Sad/0001 is in"),
        ("mafw", MAFW_LIST, "sadness", "5", "test.txt, row 2: "),
        (
            "crema-d",
            "SentenceFilenames.csv",
            "1018_DFA_SAD",
            "1018_DFA_SUR",
            "row 3: '1018_DFA_SUR",
        ),
        (
            "crema-d",
            "SentenceFilenames.csv",
            "1018_DFA_SAD",
            "1092_DFA_SAD",
            "row 3: '1092_DFA_SAD",
        ),
        ("crema-d", "SentenceFilenames.csv", "Filename", "Name", "has no 'Filename'"),
    ],
)
def test_a_wrong_row_is_named(name, file, old, new, said, tmp_path):
    words, file = scoring(name, tmp_path), tmp_path / name / file
    file.write_text(file.read_text().replace(old, new, 1))
    assert said in refusal(*words)


@pytest.mark.parametrize(
    ("name", "file"),
    [("dfew", f"{DFEW_LISTS}/set_4.csv"), ("ferv39k", FERV39K_LIST), ("mafw", MAFW_LIST)],
)
def test_a_missing_list_is_named(name, file, tmp_path):
    words = scoring(name, tmp_path)
    (tmp_path / name / file).unlink()
    assert f"{tmp_path / name / file} is missing" in refusal(*words)


@pytest.mark.parametrize(
    ("name", "said"),
    [("dfew", DFEW_LISTS), ("ferv39k", "All_scenes"), ("mafw", "no_caption"), ("crema-d", "Flash")],
)
def test_a_wrong_layout_is_told_the_right_one_and_a_run_needs_clips(name, said, tmp_path):
    words = ("run", f"video/{name}", "--model", SEES_RED, "--out", tmp_path / "run", "--data")
    other = field.aff_wild2(tmp_path / "other", crops=False)
    assert said in refusal(*words, other)
    assert "has the labels, but not" in refusal(*words, WRITERS[name](tmp_path / name, frames=0))


def test_clips_may_lie_elsewhere_and_a_lost_one_counts_wrong(tmp_path):
    data = field.ferv39k(tmp_path / "data", frames=1)
    clips = (data / "2_ClipsforFaceCrop").rename(tmp_path / "clips")
    shutil.rmtree(clips / "Action/Sad/0015")
    words = ("run", "video/ferv39k", "--model", SEES_RED, "--data", data, "--out", tmp_path / "run")
    assert "nowhere is not a folder" in refusal(*words, "--image-root", tmp_path / "nowhere")
    result = cli_json(*words, "--image-root", clips, "--no-audit")
    assert [(f["id"], f["failure"]) for f in result["failed_samples"]] == [
        ("Action/Sad/0015", "unreadable")
    ]
    assert "Action/Sad/0015" in notice(result, "frames-missing")


def test_a_copy_with_some_of_crema_ds_clips_is_partial(tmp_path):
    words = scoring("crema-d", tmp_path)
    result = cli_json(*words)
    assert (result["partial"], result["samples"], result["total_samples"]) == (True, 36, 7_442)
    assert "[PARTIAL]" in cli(*words).stdout


def test_the_included_model_runs_on_real_crema_d_clips(real_data, yunet, tmp_path):
    words = ("--model", "compact-fer2013", "--data", real_data / "crema-d", "--out", tmp_path)
    result = cli_json("run", "video/crema-d", *words)
    assert (result["partial"], result["samples"], result["total_samples"]) == (True, 6, 7_442)
    assert not {"no_face", "unreadable"} & {k for k, count in result["failures"].items() if count}
    assert result["per_class"]["happiness"]["correct"] == 1


def test_crema_ds_real_list_has_the_published_folds(real_data, tmp_path):
    clips = real_data / "crema-d" / "all_clips.csv"
    pl.read_csv(clips).select(id="file", prediction="label").write_csv(tmp_path / "mine.csv")
    result = cli_json("score", "video/crema-d", tmp_path / "mine.csv", "--data", clips)
    assert [fold["samples"] for fold in result["folds"]] == [1_463, 1_470, 1_476, 1_476, 1_557]
    assert (result["correct"], result["partial"]) == (7_442, False)
    assert "count-differs" not in codes(result)
