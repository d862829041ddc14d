import facial_r1_look_alikes as stills
import look_alikes
import numpy as np
import pytest
from command_line import cli, cli_json, refusal
from field_look_alikes import RATINGS, affectnet_va, ccc
from PIL import Image

GREY = f"{look_alikes.__file__}:GreyReader"
RATES = f"{__file__}:RatesColours"


class RatesColours:
    classes = ("valence", "arousal")

    def predict(self, samples):
        return [sample.image[0, 0, :2] / 128 - 1 for sample in samples]


def raf_db(folder):
    stills.write(
        folder / "EmoLabel/list_patition_label.txt", [f"test_{k:04}.jpg {k}" for k in range(1, 8)]
    )
    for k in range(1, 8):
        stills.save(folder / "Image/aligned" / f"test_{k:04}_aligned.jpg", stills.picture(k % 7))
    return folder


@pytest.mark.parametrize(
    "name", ["fer2013", "RAF-DB", "affectnet", "affectnet:8@1", "affectnet-va", "bp4d", "disfa"]
)
def test_a_bare_name_means_the_standard_suite(name):
    shown = cli_json("show", name)
    assert shown == cli_json("show", f"standard/{name}")
    assert shown["id"] == "standard/" + name.lower().partition(":")[0]
    assert shown["published"]


def test_a_bare_name_of_another_suite_gets_its_full_name():
    assert "Choose one of: video/dfew." in refusal("show", "dfew")


@pytest.mark.parametrize(
    ("name", "twin", "write", "model"),
    [
        ("fer2013", "fer2013", look_alikes.fer2013_csv, GREY),
        ("raf-db", "raf-db", raf_db, stills.EMOTIONS_MODEL),
        ("affectnet", "affectnet", stills.affectnet_npy, stills.EMOTIONS_MODEL),
        ("affectnet:8", "affectnet:8", stills.affectnet_npy, stills.EMOTIONS_MODEL),
        ("bp4d", "bp4d:conventional", stills.bp4d, stills.UNITS_MODEL),
        ("disfa", "disfa:conventional", stills.disfa_frames, stills.UNITS_MODEL),
    ],
)
def test_one_protocol_under_two_names_compares(name, twin, write, model, tmp_path):
    words = ("--model", model, "--data", write(tmp_path / "data"), "--no-audit", "--out")
    ours = cli_json("run", name, *words, tmp_path / "a")
    cli("run", f"facial-r1/{twin}", *words, tmp_path / "b")
    assert ours["benchmark"].startswith(f"standard/{name}")
    for runs in ("ab", "ba"):
        compared = cli_json("compare", *(tmp_path / run for run in runs))
        paired = compared["pairs"][0]["metrics"][ours["headline"]]
        assert (compared["samples"], paired["difference"]) == (ours["samples"], 0)
        assert paired["first"] == ours["metrics"][ours["headline"]]["value"]


def test_one_protocol_under_two_names_shares_a_table(tmp_path):
    data = look_alikes.fer2013_csv(tmp_path / "data")
    for name, model, out in (("fer2013", GREY, "a"), ("facial-r1/fer2013", "majority", "b")):
        cli("run", name, "--model", model, "--data", data, "--out", tmp_path / out)
    cli("report", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "report.md")
    blocks = (tmp_path / "report.md").read_text().split("\n\n")
    boards = [block for block in blocks if "UAR" in block.partition("\n")[0] and "|" in block]
    assert "GreyReader" in boards[0]
    assert "majority" in boards[0]


def test_another_protocol_on_the_same_data_does_not_compare(tmp_path):
    words = ("--model", stills.EMOTIONS_MODEL, "--data", stills.affectnet_npy(tmp_path / "data"))
    cli("run", "affectnet:7", *words, "--out", tmp_path / "a")
    cli("run", "facial-r1/affectnet:8", *words, "--out", tmp_path / "b")
    assert "affectnet:8" in refusal("compare", tmp_path / "a", tmp_path / "b")


def listed(*words):
    """The names under each heading."""
    groups = (block.splitlines() for block in cli("list", *words).stdout.strip().split("\n\n"))
    return {
        head.partition("Test size")[0].strip(): [row.split()[0] for row in rows]
        for head, *rows in groups
        if "Test size" in head
    }


def test_the_list_groups_by_task_and_shows_variants():
    groups = listed()
    videos = [f"video/{name}" for name in ("crema-d", "dfew", "ferv39k", "mafw")]
    assert sorted(groups["Emotion in video clips"]) == videos
    assert groups["Valence and arousal"][:2] == ["standard/affectnet-va", "abaw/va"]
    of_stills = groups["Emotion in stills and frames"]
    assert {"standard/affectnet:7", "standard/affectnet:8"} <= set(of_stills[:4])
    assert all(name.startswith("custom/") for name in [*groups.values()][-1])


def test_the_list_is_filtered_by_a_word_of_the_name_title_or_task():
    assert listed("DFEW") == {"Emotion in video clips": ["video/dfew"]}
    by_title = {found["id"] for found in cli_json("list", "aff-wild2")}
    assert by_title == {"abaw/expr", "abaw/va", "abaw/au"}
    assert len(listed("video clips")["Emotion in video clips"]) == 4
    assert "'nothing-like-it'" in refusal("list", "nothing-like-it")


@pytest.mark.parametrize("table", [False, True])
def test_affectnets_ratings_score_as_numpy_does(table, tmp_path):
    data = affectnet_va(tmp_path / "data", table=table)
    words = "run", "affectnet-va", "--model", RATES, "--data", data, "--answer-scale=-1,1"
    result = cli_json(*words, "--out", tmp_path / "a")
    gold = np.array(list(RATINGS.values()))[:, 1:]
    colours = [Image.open(data / f"val_set/images/{n}.jpg").getpixel((0, 0))[:2] for n in RATINGS]
    answers = np.array(colours) / 128 - 1
    (valence, arousal), errors = ccc(gold, answers), np.sqrt(((gold - answers) ** 2).mean(0))
    expected = {"ccc": (valence + arousal) / 2, "ccc_valence": valence, "ccc_arousal": arousal}
    expected |= {"rmse_valence": errors[0], "rmse_arousal": errors[1]}
    assert {key: result["metrics"][key]["value"] for key in expected} == pytest.approx(expected)
    assert (result["headline"], result["samples"]) == ("ccc", len(RATINGS))


def test_the_csv_editions_ratings_leave_out_what_is_no_expression(tmp_path):
    header = "subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks"
    rows = [f"1/{k}.jpg,0,0,8,8,1;2,{k},{k / 8 if k < 8 else -2},{-k / 9}" for k in range(11)]
    rows[1] = rows[1].replace("-", "−")  # As a typesetter writes it.
    stills.write(tmp_path / "validation.csv", [f"{header},expression,valence,arousal", *rows])
    answers = [f"1/{k}.jpg,{k / 8},{-k / 9}" for k in range(8)]
    file = stills.write(tmp_path / "mine.csv", ["id,valence,arousal", *answers])
    result = cli_json("score", "affectnet-va", file, "--data", tmp_path)
    assert (result["samples"], result["metrics"]["ccc"]["value"]) == (8, pytest.approx(1))


def test_a_broken_or_missing_rating_is_named(tmp_path):
    words = ("run", "affectnet-va", "--model", RATES, "--out", tmp_path / "out", "--data")
    (affectnet_va(tmp_path / "npy") / "val_set/annotations/6_aro.npy").unlink()
    assert "6_aro.npy" in refusal(*words, tmp_path / "npy")
    name = "val_set_annotation_without_lnd.csv"
    table = stills.write(tmp_path / name, ["number,exp,val,aro", "0,1,0.5,0", "3,1,-2,0"])
    assert f"{name}, row 3: " in refusal(*words, table)
    assert "'val'" in refusal(*words, stills.write(table, ["number,exp", "0,1"]))
