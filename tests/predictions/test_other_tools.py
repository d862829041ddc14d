"""Other tools' files, made up in their shapes, each with the right value."""

import json

import polars as pl
import pytest
from command_line import cli, cli_json, refusal
from look_alikes import manifest, write_lines
from PIL import Image
from prediction_files import notice, scored

import affectbench
from affectbench.suites.abaw import aff_wild2
from affectbench.suites.standard import bp4d

EMOTIONS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
DEEPFACE = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")


@pytest.fixture
def faces(tmp_path):
    rows = "a.jpg,happy", "b.jpg,sad", "c.jpg,sad", "d.jpg,happy"
    return manifest(tmp_path / "faces", "path,gold", *rows)


@pytest.fixture
def units(tmp_path):
    rows = "1.jpg,AU1", "2.jpg,AU1 AU12", "3.jpg,AU12", "4.jpg,none"
    return manifest(tmp_path / "units", "path,gold", *rows)


def score(file, data, *flags, benchmark="custom/emotion"):
    return cli_json("score", benchmark, file, *(["--data", data] if data else []), *flags)


def json_lines(path, entries):
    return write_lines(path, *map(json.dumps, entries))


OPENFACE = "frame, face_id, timestamp, confidence, success, x_0, x_1, y_0, y_1, "
OPENFACE += "AU01_r, AU12_r, AU01_c, AU12_c, X_0, Y_0, eye_lmk_x_0, eye_lmk_X_0"


def test_openface_presence_counts_and_a_missed_face_fails(units, tmp_path):
    file = write_lines(
        tmp_path / "video.csv",
        OPENFACE,
        "1, 0, 0.0, 0.98, 1, 0, 10, 0, 10, 0.2, 3.0, 0.00, 1.00",
        "1, 1, 0.0, 0.90, 1, 0, 50, 0, 50, 0.2, 3.0, 1.00, 0.00",
        "2, 0, 0.1, 0.98, 1, 0, 10, 0, 10, 0.2, 3.0, 1.00, 1.00",
        "2, 1, 0.1, 0.02, 0, 0, 90, 0, 90, 0.0, 0.0, 0.00, 0.00",
        "3, 0, 0.2, 0.02, 0, 0, 10, 0, 10, 0.2, 3.0, 0.00, 1.00",
        "4, 0, 0.3, 0.98, 1, 0, 10, 0, 10, 0.2, 3.0, 0.00, 0.00",
    )
    result = score(file, units, benchmark="custom/au")
    assert result["metrics"]["au_f1"]["value"] == pytest.approx((1 + 2 / 3) / 2)
    assert (result["failures"]["no_face"], result["fallbacks"]) == (1, {"several_faces": 1})
    assert "OpenFace" in notice(result, "format")
    strong = score(file, units, "--column", "scores=*_r", "--threshold", 2, benchmark="custom/au")
    assert strong["metrics"]["au_f1"]["value"] == pytest.approx((0 + 2 / 5) / 2)


def test_openface_writes_a_file_per_picture_and_none_without_a_face(units, tmp_path):
    for name, cells in {"1": "1, 0", "2": "1, 1", "4": "0, 0"}.items():
        write_lines(
            tmp_path / "out" / f"{name}.csv", "face, confidence, AU01_c, AU12_c", f"0, 0.9, {cells}"
        )
    result = score(tmp_path / "out", units, benchmark="custom/au")
    assert result["metrics"]["au_f1"]["value"] == pytest.approx((1 + 2 / 3) / 2)
    assert [sample["id"] for sample in result["failed_samples"]] == ["3.jpg"]
    write_lines(
        tmp_path / "out" / "3.csv", "face, confidence, AU01_c, AU12_c", "0, 1, 0, 1", "1, 1, 0, 0"
    )
    assert "3.csv, row 2: this picture has several faces" in refusal(
        "score", "custom/au", tmp_path / "out", "--data", units
    )


def test_openface_counts_a_videos_frames_from_one(tmp_path):
    for unit in (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26):
        lines = (f"{frame},{3 * (unit == 12 and frame == 2)}" for frame in (1, 2, 3))
        write_lines(tmp_path / "disfa/ActionUnit_Labels/SN001" / f"SN001_au{unit}.txt", *lines)
    rows = (f"{frame},1,0,{int(frame == 2)}" for frame in (1, 2, 3))
    file = write_lines(tmp_path / "LeftVideoSN001_comp.csv", "frame,success,AU01_c,AU12_c", *rows)
    result = score(file, tmp_path / "disfa", benchmark="facial-r1/disfa")
    assert (result["samples"], result["per_au"]["AU12"]["f1"]) == (3, 1)


def py_feat_row(name, side, said):
    box = dict.fromkeys(("FaceRectX", "FaceRectY", "FaceRectWidth", "FaceRectHeight"), side)
    scores = {emotion: side and 0.7 * (emotion == said) + 0.3 / 7 for emotion in EMOTIONS}
    return (
        box | {"x_0": side, "AU01": side and 0.9} | scores | {"input": f"/data/{name}", "frame": 0}
    )


def test_py_feat_as_a_file_and_as_a_frame(faces, tmp_path):
    found = [("a.jpg", 20, "sadness"), ("a.jpg", 90, "happiness"), ("b.jpg", 50, "sadness")]
    found += [("c.jpg", None, None), ("d.jpg", 50, "sadness")]
    frame = pl.DataFrame([py_feat_row(*face) for face in found])
    frame.write_csv(tmp_path / "out.csv")
    in_memory = affectbench.score("custom/emotion", frame, faces).to_json()
    for result in (score(tmp_path / "out.csv", faces), in_memory):
        assert (result["correct"], result["failures"]["no_face"]) == (2, 1)
        assert result["fallbacks"] == {"several_faces": 1}
        assert "py-feat" in notice(result, "format")


def deepface(said, side=48, confidence=0.9):
    shares = {name: 94.0 if name == said else 1.0 for name in DEEPFACE}
    region = {"x": 0, "y": 0, "w": side, "h": side, "left_eye": [3, 4]}
    return {
        "emotion": shares,
        "dominant_emotion": said,
        "region": region,
        "face_confidence": confidence,
    }


def test_deepface_gives_percent_and_may_find_no_face(faces, tmp_path):
    found = {"c.jpg": [], "a.jpg": [deepface("sad", 9), deepface("happy")]}
    found |= {"b.jpg": [deepface("sad")], "d.jpg": [deepface("happy", confidence=0)]}
    (file := tmp_path / "out.json").write_text(json.dumps(found))
    result = score(file, faces)
    assert (result["correct"], result["failures"]["no_face"]) == (3, 1)
    assert (result["choices"]["output"], result["fallbacks"]) == (
        "probabilities",
        {"several_faces": 1},
    )
    file.write_text(json.dumps({name: deepface("sad", confidence=0) for name in found}))
    assert (score(file, faces)["correct"], score(file, faces)["failures"]["no_face"]) == (2, 0)


def reply(name, text, reason="stop", status=200):
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    usage |= {f"{part}_tokens_details": {"audio_tokens": 0} for part in ("prompt", "completion")}
    choice = {"index": 0, "message": {"content": text}, "finish_reason": reason}
    body = {"id": "c1", "model": "m", "choices": [choice], "usage": usage}
    body = body if status == 200 else {"error": {"message": text}}
    return {
        "id": "batch_1",
        "custom_id": name,
        "response": {"status_code": status, "body": body},
        "error": None,
    }


def test_a_batch_in_any_order_with_failed_requests(faces, tmp_path):
    expired = {
        "id": "batch_2",
        "custom_id": "c.jpg",
        "response": None,
        "error": {"code": "batch_expired"},
    }
    entries = [
        expired,
        reply("d.jpg", "Bad image", status=400),
        reply("b.jpg", "She is sad", "length"),
    ]
    entries.append(reply("a.jpg", "<answer>happy</answer>"))
    for unfinished in (entries, entries[1:]):
        file = json_lines(tmp_path / "out.jsonl", unfinished)
        stopped = cli("score", "custom/emotion", file, "--data", faces, status=1)
        assert "1 request failed or got no reply: c.jpg" in stopped.stderr
        result = score(file, faces, "--partial")
        assert (result["correct"], result["samples"], result["partial"]) == (2, 3, True)
    assert (result["usage"]["prompt_tokens"], result["endings"]) == (20, {"cut_off": 1})
    again = score(json_lines(tmp_path / "out.jsonl", [*entries, reply("c.jpg", "sad")]), faces)
    assert (again["correct"], again["failures"]["unparsed"]) == (3, 1)
    twice = json_lines(tmp_path / "out.jsonl", [*entries, reply("a.jpg", "sad")])
    assert "row 5: this id is already in row 4" in refusal(
        "score", "custom/emotion", twice, "--data", faces
    )


ANSWERS = {
    "a": ("happy", "happy"),
    "b": ("sad", "He looks sad to me."),
    "c": ("sad", "happy"),
    "d": ("happy", ""),
}


def test_ms_swift_has_its_gold_under_labels(faces, tmp_path):
    def entries(form):
        for name, (gold, said) in ANSWERS.items():
            yield {
                "response": said,
                "labels": form.format(gold),
                "logprobs": None,
                "images": [{"bytes": None, "path": f"/data/{name}.jpg"}],
                "messages": [{"role": "assistant", "content": said}],
            }

    file = json_lines(tmp_path / "out.jsonl", entries("{}"))
    assert [score(file, data)["correct"] for data in (faces, None)] == [2, 2]
    assert "ms-swift" in notice(score(file, faces), "format")
    json_lines(file, entries("<think>Hm.</think><answer>{}</answer>"))
    assert score(file, faces)["correct"] == 2
    assert "no --data is given" in refusal("score", "custom/emotion", file)


@pytest.mark.parametrize("letters", [False, True])
def test_vlmevalkit_has_its_gold_under_answer(faces, tmp_path, letters):
    rows = pl.DataFrame(
        {
            "index": n,
            "question": "How?",
            "answer": gold,
            "prediction": said,
            "image_path": f"{name}.jpg",
        }
        for n, (name, (gold, said)) in enumerate(ANSWERS.items())
    )
    if letters:
        said = ["The answer is B.", "(A)", "A happy face", "C"]
        rows = rows.with_columns(
            A=pl.lit("sad"),
            B=pl.lit("happy"),
            answer=pl.Series(list("BAAB")),
            prediction=pl.Series(said),
        )
    rows.write_excel(file := tmp_path / "out.xlsx")
    for result in (score(file, faces), score(file, None)):
        assert (result["correct"], result["failures"]["unparsed"]) == (2, 1)
        assert "VLMEvalKit" in notice(result, "format")


@pytest.mark.parametrize("repeats", [0, 9])
def test_sentences_under_prediction_are_parsed(tmp_path, repeats):
    gold = ["happy", "sad", "sad", "happily surprised guest", *["sad"] * repeats]
    said = ["Sad, no wait, the answer is happy", "Emotion: sad", "I can not tell.", *gold[3:]]
    result = scored(tmp_path, gold=gold, prediction=said)
    assert (result["correct"], result["failures"]["unparsed"]) == (3 + repeats, 1)
    assert "3 rows" in notice(result, "sentences")


def test_json_lines_may_hold_one_array(tmp_path):
    rows = [{"id": name, "gold": "sad", "prediction": name} for name in ("sad", "sadness")]
    assert score(json_lines(tmp_path / "a.jsonl", [rows]), None)["correct"] == 2


def test_further_words_count_where_no_class_is_named(tmp_path):
    gold, words = ["happy", "sad", "happy", "sad"], ("--class-words", "happy=smiling,big grin")
    said = ["She is smiling.", "Smiling, but she is sad.", "A big grin!", "He is not smiling."]
    assert scored(tmp_path, name="plain", gold=gold, answer=said)["correct"] == 1
    result = scored(tmp_path, *words, gold=gold, answer=said)
    assert (result["correct"], result["failures"]["unparsed"]) == (3, 1)
    assert result["choices"]["class_words"] == "big grin as happiness, smiling as happiness"
    assert score(tmp_path / "model", None)["correct"] == 3
    assert "class words" in refusal("compare", tmp_path / "plain", tmp_path / "model")
    assert (
        scored(tmp_path, *words, name="names", gold=gold, prediction=["Smiling"] * 4)["correct"]
        == 2
    )
    for wrong, why in (("joyous=x", "no class"), ("happy=sad", "means sadness"), ("sad=", "empty")):
        assert why in refusal("score", "custom/emotion", tmp_path / "plain", "--class-words", wrong)


@pytest.mark.parametrize(
    "said",
    [
        "The best answer is B. The eyes are a little sad.",
        "B\n\nThe brows could be sad.",
        "<answer>B</answer>",
        "So it is \\boxed{B}",
        "<think>The answer is A. No.</think>B",
        "b",
        "The answer is A happy face.",
        "Answer: B. The next best option is A.",
        "B. The second best answer is A.",
        "I choose B.",
        "I would go with option B, though A is close.",
    ],
)
def test_a_chosen_letter_counts_before_a_passing_word(tmp_path, said):
    rows = {
        "index": [0, 1],
        "A": "sad",
        "B": "happy",
        "answer": ["B", "A"],
        "prediction": [said, "A"],
    }
    pl.DataFrame(rows).write_excel(file := tmp_path / "out.xlsx")
    assert score(file, None)["correct"] == 2


def test_keys_that_are_added_to_a_batch_or_to_deepface_are_read(tmp_path):
    def reply(text):
        return {"status_code": 200, "body": {"choices": [{"message": {"content": text}}]}}

    golds = ["happy", "sad", "sad", "happy"]
    added = [{"gold": gold, "subject": n % 2} for n, gold in enumerate(golds)]
    lines = (
        {"id": f"req{n}", "custom_id": f"r{n}", "response": reply("sad"), **own}
        for n, own in enumerate(added)
    )
    face = {
        "emotion": {name: 100 * (name == "sad") for name in DEEPFACE},
        "region": {"w": 1, "h": 1},
    }
    faces = {
        f"{n}.jpg": [{**face, "dominant_emotion": "sad", **own}] for n, own in enumerate(added)
    }
    for file in json_lines(tmp_path / "a.jsonl", lines), json_lines(tmp_path / "b.json", [faces]):
        result = score(file, None)
        assert (result["correct"], result["interval"]["units"]) == (2, 2)


@pytest.mark.parametrize("endpoint", ["responses", "completions"])
def test_batches_of_other_endpoints(faces, tmp_path, endpoint):
    def body(text):
        if endpoint == "completions":
            return {"choices": [{"text": text, "finish_reason": "stop"}]}
        message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
        thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "sad"}]}
        return {"status": "completed", "output": [thought, message], "error": None}

    said = {"a.jpg": "happy", "b.jpg": "sad", "c.jpg": "happy", "d.jpg": "happy"}
    entries = [
        {"custom_id": name, "response": {"status_code": 200, "body": body(text)}}
        for name, text in said.items()
    ]
    assert score(json_lines(tmp_path / "out.jsonl", entries), faces)["correct"] == 3


def test_a_failed_request_of_vlmevalkit_is_no_answer(tmp_path):
    said = ["happy", "Failed to obtain answer via API."]
    rows = pl.DataFrame({"index": [0, 1], "answer": ["happy", "sad"], "prediction": said})
    rows.write_excel(file := tmp_path / "out.xlsx")
    assert "1 request failed" in cli("score", "custom/emotion", file, status=1).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_of_several_faces_in_json_the_largest_counts(faces, tmp_path, order):
    def face(said, side):
        shares = {name: 0.7 if name == said else 0.05 for name in DEEPFACE}
        return {"box": [2, 2, side, side], "emotions": shares}

    said = {"a.jpg": "happy", "b.jpg": "sad", "c.jpg": "sad", "d.jpg": "happy"}
    found = {name: [face(one, 90), face("fear", 9)][::order] for name, one in said.items()}
    (file := tmp_path / "out.json").write_text(json.dumps(found))
    assert score(file, faces)["correct"] == 4
    file.write_text(json.dumps(found).replace("emotions", "moods"))
    assert "nested object" in refusal("score", "custom/emotion", file, "--data", faces)


def test_the_table_of_predict_scores_as_the_run_does(tmp_path):
    model = write_lines(
        tmp_path / "toy.py",
        "class Toy:",
        "    classes = ['happy', 'sad']",
        "    def predict(self, samples):",
        "        return [[0.8, 0.2] if s.image.mean() > 99 else [0.3, 0.7] for s in samples]",
    )
    for name, shade in {"happy/1": 200, "happy/2": 50, "sad/1": 40, "sad/2": 30}.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (32, 32), shade).save(tmp_path / "data" / f"{name}.png")
    flags = "--model", f"{model}:Toy", "--detect", "none", "--out", tmp_path / "out"
    cli("predict", tmp_path / "data", *flags)
    result = score(tmp_path / "out" / "predictions.csv", tmp_path / "data")
    assert (result["correct"], result["samples"], "map" in result["metrics"]) == (3, 4, True)


def test_a_submission_to_abaw_has_codes_under_a_header_of_names(tmp_path):
    header = ",".join(map(str.title, aff_wild2.CLASSES))
    write_lines(tmp_path / "data/EXPR_Recognition_Challenge/Validation_Set/v.txt", header, *"0457")
    lines = (f"v/{frame:05}.jpg,{code}" for frame, code in enumerate("0447", 1))
    file = write_lines(tmp_path / "p.txt", f"image_location,{header}", *lines)
    assert score(file, tmp_path / "data", benchmark="abaw/expr")["correct"] == 3


def test_raf_db_s_names_fit_with_and_without_aligned(tmp_path):
    for code, name in ((4, "test_0001"), (5, "test_0002")):
        (tmp_path / f"data/test/{code}").mkdir(parents=True)
        Image.new("L", (8, 8), code).save(tmp_path / f"data/test/{code}/{name}_aligned.jpg")
    file = write_lines(tmp_path / "p.csv", "id,pred", "test_0001.jpg,happy", "test_0002.jpg,fear")
    assert score(file, tmp_path / "data", benchmark="standard/raf-db")["correct"] == 1


def write_bp4d(data):
    """Only frames 2 to 4 are coded."""
    for name in ("F001_T1", "F002_T1", "F003_T1"):
        units = [0, *bp4d.CONVENTIONAL_UNITS]
        rows = ([n, *(int(u == 12 and n == 3) for u in units[1:])] for n in (2, 3, 4))
        lines = (",".join(map(str, row)) for row in (units, *rows))
        write_lines(data / "AUCoding" / f"{name}.csv", *lines)
        yield name


def write_disfa(data):
    for subject in ("SN001", "SN003", "SN006"):
        for unit in (1, 2, 4, 5, 6, 9, 12, 15, 17, 20, 25, 26):
            lines = (f"{frame},{3 * (unit == 12 and frame == 3)}" for frame in (1, 2, 3, 4))
            write_lines(data / "ActionUnit_Labels" / subject / f"{subject}_au{unit}.txt", *lines)
        yield f"RightVideo{subject}_comp"


def write_abaw(data):
    for name in ("video1", "video1_left", "video12"):
        rows = ([int(u == 12 and n == 3) for u in aff_wild2.UNITS] for n in (1, 2, 3, 4))
        lines = (",".join(map(str, row)) for row in ([f"AU{u}" for u in aff_wild2.UNITS], *rows))
        write_lines(data / "AU_Detection_Challenge" / "Validation_Set" / f"{name}.txt", *lines)
        yield name


@pytest.mark.parametrize(
    ("benchmark", "write", "samples"),
    [
        ("standard/bp4d", write_bp4d, 9),
        ("standard/disfa", write_disfa, 12),
        ("abaw/au", write_abaw, 12),
    ],
)
def test_openface_s_file_for_each_video(tmp_path, benchmark, write, samples):
    for name in write(tmp_path / "data"):
        rows = (f"{frame},1,0,{int(frame == 3)}" for frame in range(1, 6))
        write_lines(tmp_path / "out" / f"{name}.csv", "frame,success,AU01_c,AU12_c", *rows)
    result = score(tmp_path / "out", tmp_path / "data", benchmark=benchmark)
    assert (result["samples"], result["per_au"]["AU12"]["f1"]) == (samples, 1)
