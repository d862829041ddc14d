"""RAF-DB and FER GiMeFive, on look-alikes of their layouts."""

import pytest
from command_line import cli_json, codes, refusal
from PIL import Image

import affectbench
from affectbench.synthetic import draw_face

RAF_ORDER = ["surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral"]
GIMEFIVE_ORDER = ["happiness", "surprise", "sadness", "anger", "disgust", "fear"]
FACES = [
    (split, f"{split}_{number:0{digits}}", RAF_ORDER[number % 7])
    for split, digits, count in (("train", 5, 21), ("test", 4, 14))
    for number in range(1, count + 1)
]


class ReadsTheShade:
    """Each look-alike's corner has a shade that tells its class."""

    classes = RAF_ORDER

    def predict(self, samples):
        return [RAF_ORDER[round(sample.image[4, 4, 0] / 40)] for sample in samples]


def save(file, emotion):
    pixels = draw_face(emotion, file.stem, 0, size=100)
    pixels[:16, :16] = 40 * RAF_ORDER.index(emotion)
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(file)


def official(root, label_file="list_patition_label.txt"):
    basic = root / "raf-basic"
    (basic / "EmoLabel").mkdir(parents=True)
    (basic / "Annotation" / "manual").mkdir(parents=True)
    lines = [f"{name}.jpg {RAF_ORDER.index(emotion) + 1}" for _, name, emotion in FACES]
    (basic / "EmoLabel" / label_file).write_text("\r\n".join(lines) + "\r\n")
    for index, (_, name, emotion) in enumerate(FACES):
        save(basic / "Image" / "aligned" / f"{name}_aligned.jpg", emotion)
        attributes = "1.5\t2\n3 4\n5\t6\n7 8\n9\t10\n" + f"{index % 2}\n2\n3\n"
        (basic / "Annotation" / "manual" / f"{name}_manu_attri.txt").write_text(attributes)
    return root


def kaggle(root):
    for split, name, emotion in FACES:
        save(
            root / "DATASET" / split / str(RAF_ORDER.index(emotion) + 1) / f"{name}_aligned.jpg",
            emotion,
        )
    (root / "test_labels.csv").write_text("image,label\ntest_0001_aligned.jpg,2\n")
    return root


def flat(root, infix="_RAF", faces=FACES):
    for split, name, emotion in (face for face in faces if face[2] != "neutral"):
        save(root / split / f"{name}_aligned_{emotion}.jpg", emotion)
        with (root / f"{split}{infix}_labels.csv").open("a") as labels:
            labels.write(f"{name}_aligned_{emotion}.jpg,{GIMEFIVE_ORDER.index(emotion)}\n")
    return root


@pytest.mark.parametrize(
    ("write", "packaging"),
    [
        (official, "official release, aligned"),
        (lambda root: official(root, "list_partition_label.txt"), "official release, aligned"),
        (kaggle, "Kaggle class folders"),
        (flat, "GiMeFive flat folders"),
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, write, packaging):
    result = affectbench.run(
        "gimefive/raf-db", ReadsTheShade, write(tmp_path / "d"), tmp_path / "run"
    )
    assert (result.samples, result.correct, result.choices["packaging"]) == (12, 12, packaging)
    assert "12 samples and the official one 2,388" in str(result.warnings)
    assert result.published[0].value == 0.865
    assert not result.published[0].comparable


def test_official_counts_are_those_of_the_paper():
    assert affectbench.show("gimefive/raf-db").counts == {"train": 9747, "test": 2388}
    assert affectbench.show("gimefive/combined").counts == {
        "train": 55072,
        "validation": 600,
        "test": 8333,
    }


def test_the_official_attributes_slice_predictions_under_either_file_name(tmp_path):
    tested = [face for face in FACES if face[0] == "test"]
    rows = [
        f"{name}{'_aligned' * (i % 2)}.jpg,{emotion}" for i, (_, name, emotion) in enumerate(tested)
    ]
    (tmp_path / "p.csv").write_text("\n".join(["id,prediction", *rows]))
    words = ("--data", official(tmp_path / "d"), "--by", "gender", "--by", "age")
    result = cli_json("score", "gimefive/raf-db", tmp_path / "p.csv", *words)
    assert result["correct"] == 12
    assert [part["name"] for part in result["slices"]["gender"]] == ["female", "male"]
    assert [part["name"] for part in result["slices"]["age"]] == ["40-69"]


def test_an_unknown_code_and_packed_images_are_named(tmp_path):
    labels = official(tmp_path) / "raf-basic" / "EmoLabel" / "list_patition_label.txt"
    labels.write_text(labels.read_text().replace("train_00003.jpg 4", "train_00003.jpg 0"))
    assert "list_patition_label.txt, row 3" in refusal(
        "audit", "gimefive/raf-db", "--data", tmp_path
    )
    (tmp_path / "raf-basic" / "Image" / "aligned").rename(tmp_path / "elsewhere")
    assert "aligned.zip" in refusal("audit", "gimefive/raf-db", "--data", tmp_path)


def test_the_combined_set_selects_on_its_own_validation_images(tmp_path):
    valid = [("valid", f"img{i}", emotion) for i, emotion in enumerate(GIMEFIVE_ORDER)]
    data = flat(tmp_path / "d", "", [*FACES, *valid])
    words = ("--model", "gimefive-baseline", "--set", "epochs=1", "--data", data)
    result = cli_json("run", "gimefive/combined", *words, "--out", tmp_path / "run")
    assert result["samples"] == 12
    assert result["choices"]["input"].startswith("64×64 gray3")
    assert '"validation": 6' in next((tmp_path / "run").glob("jobs/*/fit.json")).read_text()


def test_the_suite_runs_only_the_benchmark_whose_data_is_there(tmp_path):
    words = ("--model", "majority", "--data", kaggle(tmp_path / "d"), "--out", tmp_path / "run")
    result = cli_json("run", "gimefive", *words)
    assert [part["benchmark"] for part in result["parts"]] == ["gimefive/raf-db@1"]
    assert "data-absent" in codes(result)


def numbered_folders(root, order=RAF_ORDER, first=1, test="test"):
    for split, name, emotion in FACES:
        folder = root / (test if split == "test" else split) / str(first + order.index(emotion))
        save(folder / f"{name}_aligned.jpg", emotion)
    return "run", "raf-db", "--model", f"{__file__}:ReadsTheShade", "--data", root


@pytest.mark.parametrize(("order", "first"), [(RAF_ORDER, 0), (sorted(RAF_ORDER), 1)])
def test_classes_names_the_codes_of_a_renumbered_copy(tmp_path, order, first):
    codes = ",".join(f"{code}={name}" for code, name in enumerate(order, first))
    command = numbered_folders(tmp_path / "data", order, first)
    result = cli_json(*command, "--classes", codes, "--out", tmp_path / "run")
    assert (result["correct"], result["samples"]) == (14, 14)


def test_classes_is_refused_where_the_release_fixes_the_codes(tmp_path):
    official(tmp_path / "data")
    flags = "--data", tmp_path / "data", "--classes", ",".join(RAF_ORDER), "--out", tmp_path / "run"
    assert "--classes has no effect" in refusal("run", "raf-db", "--model", "majority", *flags)


def test_the_test_images_may_lie_in_a_folder_named_valid(tmp_path):
    result = cli_json(*numbered_folders(tmp_path / "data", test="valid"), "--out", tmp_path / "run")
    assert (result["correct"], result["samples"]) == (14, 14)
