import json
import signal
import subprocess
import threading
from collections import Counter

import pytest
from command_line import COMMAND, cli, cli_json, codes, refusal
from mock_server import (
    API_VERSION,
    DROP,
    HANG,
    SERVED_BY,
    Reply,
    completion,
    dead_url,
    in_turn,
    judging,
    reasoning_on_azure,
    serving,
    stored_answers,
)
from PIL import Image
from slurm_cluster import wait_for

from affectbench.clients.replies import ASKED_AGAIN

COUNT = 24
EMOTIONS = ("anger", "fear", "happiness")
BROKEN = Reply(500, "Internal Server Error")
SECRET = "sk-not-a-real-key"
# As Gemini and DashScope say it.
FILTERED = [
    Reply(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}),
    Reply(400, {"error": {"code": "data_inspection_failed", "message": "Inappropriate input."}}),
]


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    """Image N is all of the red N."""
    folder = tmp_path_factory.mktemp("colours")
    rows = ["id,path,gold"]
    for red in range(COUNT):
        Image.new("RGB", (8 + red, 8), (red, 0, 255)).save(folder / f"{red}.png")
        rows.append(f"face{red},{red}.png,{EMOTIONS[red % 3]}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture
def run(colours, tmp_path):
    def words(url, *flags):
        places = ("--data", colours, "--split", "all", "--out", tmp_path / "run")
        return "run", "custom/emotion", "--model", "openai:mock", "--base-url", url, *places, *flags

    return words


def red_of(request):
    return int(request.image[0, 0, 0])


def name_the_colour(request):
    return f"{EMOTIONS[red_of(request) % 3]} (red {red_of(request)})"


def texts(tmp_path):
    return {key: row["answer"] for key, row in stored_answers(tmp_path / "run").items()}


EXPECTED = {f"face{red}": f"{EMOTIONS[red % 3]} (red {red})" for red in range(COUNT)}


@pytest.mark.parametrize(("workers", "batch_size"), [(1, 1), (12, 1), (4, 3)])
def test_each_id_gets_its_own_colour_at_any_concurrency(run, tmp_path, workers, batch_size):
    together = threading.Barrier(workers, timeout=60)

    def script(request):
        if len(server.requests) <= workers:
            together.wait()
        return name_the_colour(request)

    with serving(script) as server:
        result = cli_json(*run(server.url, "--workers", workers, "--batch-size", batch_size))
    assert not together.broken
    assert texts(tmp_path) == EXPECTED
    assert result["metrics"]["accuracy"]["value"] == 1
    assert result["usage"] == {"prompt_tokens": 100 * COUNT, "completion_tokens": 4 * COUNT}


def test_each_id_ends_with_one_answer_from_a_faulty_server(run, tmp_path, pauses):
    scripts = {
        0: [Reply(429, {"error": {"message": "slow down"}}, {"Retry-After": "9"})],
        1: [BROKEN, BROKEN],
        2: [HANG],
        3: [DROP, Reply(200, "<html>")],
        4: [completion(None, refusal="I can't help.")],
        5: [completion("The face of", "length")],
    }

    def script(request):
        faults = scripts.get(red_of(request))
        return faults.pop(0) if faults else name_the_colour(request)

    with serving(script) as server:
        result = cli_json(*run(server.url, "--set", "timeout=2"))
    assert texts(tmp_path) == EXPECTED | {"face4": "I can't help.", "face5": "The face of"}
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(22 / 24)
    assert Counter(map(red_of, server.requests)) == Counter([*range(COUNT), 0, 1, 1, 2, 3, 3])
    assert 9 in pauses


def test_a_resumed_run_asks_only_for_what_failed(run, tmp_path):
    with serving(lambda r: BROKEN if red_of(r) in (5, 6) else name_the_colour(r)) as server:
        assert "500" in cli(*run(server.url), status=1).stderr
        assert len(texts(tmp_path)) == COUNT - 2
        server.script = name_the_colour
        for expected in ([5, 6], []):
            server.requests.clear()
            cli(*run(server.url, "--set", "timeout=30", "--set", "retries=1", "--workers", 3))
            assert sorted(map(red_of, server.requests[ASKED_AGAIN:])) == expected
        assert texts(tmp_path) == EXPECTED
        refusal(*run(server.url, "--set", "max_tokens=5"))
        refusal(*run(server.url, "--extra-body", '{"seed": 1}'))


def test_a_kill_loses_no_answer_that_arrived_before_it(run, tmp_path):
    """One request hangs, which must not hold back the storing of the others."""
    with serving(lambda r: HANG if r is server.requests[0] else name_the_colour(r)) as server:
        with subprocess.Popen([*COMMAND, *map(str, run(server.url))]) as child:
            for _ in range(600):
                if server.stopped.wait(0.1) or len(texts(tmp_path)) == COUNT - 1:
                    break
            child.kill()
        hung = red_of(server.requests[0])
        server.requests.clear()
        server.script = name_the_colour
        cli(*run(server.url))
    assert list(map(red_of, server.requests[ASKED_AGAIN:])) == [hung]
    assert texts(tmp_path) == EXPECTED


@pytest.mark.parametrize("reply", [HANG, Reply(429, {}, {"retry-after": "100"})])
def test_ctrl_c_ends_waiting_requests_and_sends_no_more(run, reply):
    with (
        serving(lambda _: reply) as server,
        subprocess.Popen([*COMMAND, *map(str, run(server.url, "--workers", 2))]) as child,
    ):
        try:
            wait_for(lambda: len(server.requests) == 2)
            child.send_signal(signal.SIGINT)
            assert child.wait(30) == 1
        finally:
            child.kill()
    assert len(server.requests) == 2


def test_a_dead_server_leaves_the_run_incomplete(run, tmp_path):
    result = cli(*run(dead_url()), status=1)
    assert "can't be reached" in result.stderr
    assert not result.stdout
    assert not texts(tmp_path)


def test_a_rejection_stops_the_run_with_the_answers_so_far(run, tmp_path):
    rejected = Reply(400, {"detail": "Server is pinned to 'other'."})
    with serving(in_turn("fear", "fear", rejected)) as server:
        assert "pinned to 'other'" in refusal(*run(server.url, "--workers", 1))
    assert (len(texts(tmp_path)), len(server.requests)) == (2, 3)


@pytest.mark.parametrize("filtered", FILTERED)
def test_a_filtered_face_is_tallied_and_the_run_goes_on(run, filtered):
    with serving(lambda r: filtered if red_of(r) < 10 else name_the_colour(r)) as server:
        result = cli_json(*run(server.url))
    assert (result["correct"], result["samples"]) == (COUNT - 10, COUNT)
    assert (result["endings"], len(server.requests)) == ({"refused": 10}, COUNT)
    assert "refused" in codes(result)


@pytest.mark.parametrize("filtered", FILTERED)
def test_a_filter_that_blocks_most_faces_stops_the_run_but_not_for_good(run, filtered):
    with serving(in_turn("fear", filtered)) as server:
        assert "blocked 16 of 17" in cli(*run(server.url, "--workers", 1), status=1).stderr
        server.script = in_turn("fear", filtered)
        assert cli_json(*run(server.url))["endings"] == {"refused": COUNT - 1}


def test_a_model_that_refuses_in_words_is_scored(run):
    with serving(in_turn(completion(None, refusal="I can't help."))) as server:
        assert cli_json(*run(server.url))["endings"] == {"refused": COUNT}


def test_a_reasoning_model_on_azure_runs(run, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_API_KEY", SECRET)
    with serving(reasoning_on_azure(name_the_colour)) as server:
        url, remedy = f"{server.url}/chat/completions{API_VERSION}", '{"temperature": null}'
        assert f"--extra-body '{remedy}'" in refusal(*run(url))
        server.requests.clear()
        result = cli_json(*run(url, "--extra-body", remedy, "--workers", 4))
    assert texts(tmp_path) == EXPECTED
    assert result["choices"]["server"] == server.url + API_VERSION
    limits = Counter(request.body.get("max_completion_tokens") for request in server.requests)
    assert limits[512] == COUNT
    assert limits[None] <= 4


def test_no_key_is_stored_or_printed(run, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_API_KEY", SECRET)
    with serving(in_turn("fear", Reply(401, {"error": f"Wrong key {SECRET}"}))) as server:
        printed = refusal(*run(server.url))
        printed += refusal(*run(server.url.replace("//", f"//me:{SECRET}@")))
        server.script = in_turn("fear")
        printed += cli(*run(server.url, "--dry-run")).output + cli(*run(server.url)).output
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    files = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert files
    assert not any(SECRET.encode() in content for content in (*files, printed.encode()))


def test_a_dry_run_sends_nothing(run):
    with serving(name_the_colour) as server:
        printed = cli(*run(server.url, "--dry-run")).stdout
    assert server.url in printed
    assert str(COUNT) in printed.replace(server.url, "")
    assert not server.requests


@pytest.fixture
def judged(tmp_path):
    file = tmp_path / "answers.jsonl"
    rows = [{"id": name, "reference": "A smile shows joy.", "answer": name} for name in "abc"]
    file.write_text("\n".join(map(json.dumps, rows)))
    command = ("score", "custom/reasoning", file, "--judge", "openai:mock")
    return lambda url, *flags: (*command, "--judge-base-url", url, *flags)


def test_verdicts_of_8_6_and_an_error_give_7_with_their_coverage(judged):
    with serving(judging({"a": "8", "b": "6", "c": "Hm."})) as server:
        result = cli_json(*judged(server.url))
    assert result["metrics"]["judge"]["value"] == 7.0
    assert (result["judge"]["verdicts"], result["judge"]["asked"]) == (2, 3)
    assert result["judge"]["served_by"] == [SERVED_BY]
    assert "judge-cannot-tell" not in codes(result)


def test_repeats_show_how_much_verdicts_vary(judged):
    turns = {answer: in_turn("4", "6", "8") for answer in "abc"}
    with serving(lambda r: turns.get(r.texts[1], judging({}))(r)) as server:
        result = cli_json(*judged(server.url, "--judge-repeats", 3))
    assert result["metrics"]["judge"]["value"] == 6
    assert result["judge"]["repeat_sd"] == pytest.approx(2)


def test_a_reasoning_model_judges_with_recorded_settings(judged, monkeypatch):
    def thinking(request):
        enough = request.body["max_completion_tokens"] > 1000
        return judging({"a": "7"})(request) if enough else completion(None, "length")

    monkeypatch.setenv("AFFECTBENCH_JUDGE_API_KEY", SECRET)
    with serving(reasoning_on_azure(thinking)) as server:
        url, no_temperature = server.url + API_VERSION, ("--judge-temperature", "none")
        assert " ".join(no_temperature) in refusal(*judged(url))
        assert "--judge-max-tokens" in cli(*judged(url, *no_temperature), status=1).output
        result = cli_json(*judged(url, *no_temperature, "--judge-max-tokens", 4096))
    assert result["metrics"]["judge"]["value"] == 3
    decoding = "temperature as the server likes, at most 4096 tokens"
    assert result["choices"]["judge"].endswith(decoding)
    assert "--judge-temperature none --judge-max-tokens 4096" in str(result["command"])


@pytest.mark.parametrize("temperature", ["-1", "nan", "inf", "warm"])
def test_an_impossible_temperature_is_refused(judged, temperature):
    assert "a number from 0" in refusal(*judged(dead_url(), "--judge-temperature", temperature))


def test_a_dead_judge_gives_no_score(judged):
    assert not cli(*judged(dead_url()), status=1).stdout


def test_a_null_reply_leaves_the_run_incomplete_and_is_asked_again(run, tmp_path):
    def script(request):
        return completion(None) if red_of(request) == 5 else name_the_colour(request)

    with serving(script) as server:
        cli(*run(server.url), status=1)
        assert "face5" not in texts(tmp_path)
        server.script, server.requests = name_the_colour, []
        assert cli_json(*run(server.url))["correct"] == COUNT
    assert list(map(red_of, server.requests[ASKED_AGAIN:])) == [5]


def _judged(tmp_path, server, *answers):
    rows = [f"{number},A frown.,{answer}" for number, answer in enumerate(answers)]
    (tmp_path / "p.csv").write_text("\n".join(["id,reference,answer", *rows]))
    judge = ("--judge", "openai:mock", "--judge-base-url", server.url, "--out", tmp_path / "judged")
    return cli_json("score", "custom/reasoning", tmp_path / "p.csv", *judge)


def test_a_judge_that_replies_null_is_asked_again(tmp_path):
    with serving(in_turn(completion(None), *["10"] * 5)) as server:
        _judged(tmp_path, server, "A frown.")
        assert len(server.requests) == 6  # Four probes, the answer, and one of them again.


def test_a_cut_off_thought_gets_the_lowest_rating_unasked(tmp_path):
    with serving(judging({})) as server:
        result = _judged(tmp_path, server, "A frown.", "<think>A frown.")
    assert (result["metrics"]["judge"]["value"], result["failures"]["unparsed"]) == (5, 1)


def test_a_key_quoted_in_a_good_reply_is_stored_nowhere(run, tmp_path, monkeypatch):
    def quoting(text):
        choice = {"finish_reason": "stop", "message": {"content": f"{text}\nKey {SECRET}"}}
        return lambda request: Reply(200, {"model": f"mock/{SECRET}", "choices": [choice]})

    monkeypatch.setenv("AFFECTBENCH_API_KEY", SECRET)
    monkeypatch.setenv("AFFECTBENCH_JUDGE_API_KEY", SECRET)
    with serving(quoting("fear")) as server:
        results = [cli_json(*run(server.url))]
        server.script = quoting("7")
        results.append(_judged(tmp_path, server, "A frown."))
    assert set(texts(tmp_path).values()) == {"fear\nKey [key]"}
    assert results[1]["metrics"]["judge"]["value"] == 7
    assert list(tmp_path.glob("cache/verdicts/*"))
    stored = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in content for content in (*stored, str(results).encode()))


def test_a_placeholder_key_changes_no_answer(run, tmp_path, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_API_KEY", "a")
    with serving(name_the_colour) as server:
        assert cli_json(*run(server.url))["correct"] == COUNT
