from dataclasses import replace
from email.utils import formatdate
from time import time
from types import SimpleNamespace

import numpy as np
import pytest
from mock_server import (
    API_VERSION,
    DROP,
    HANG,
    SERVED_BY,
    Reply,
    completion,
    dead_url,
    in_turn,
    serving,
)

from affectbench.clients.servers import OPENAI_URL, find_server
from affectbench.core.errors import IncompleteError, InputError, TransientError
from affectbench.core.model import Answer
from affectbench.models.chat import ChatModel

FACE = np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)
SECRET = "sk-not-a-real-key"


def ask(url, **settings):
    model = ChatModel("mock", base_url=url, **settings)
    (answer,) = model.predict([SimpleNamespace(image=FACE, question="Which emotion?")])
    return answer


def test_a_request_is_greedy_and_holds_the_exact_pixels():
    with serving(in_turn(" Surprise.")) as server:
        answer = ask(f"{server.url}/", max_tokens=16, extra_body={"top_k": 1})
    assert answer == Answer(" Surprise.", 100, 4, None, SERVED_BY)
    (request,) = server.requests
    assert request.path == "/v1/chat/completions"
    np.testing.assert_array_equal(request.image, FACE)
    assert request.body.pop("messages")[0]["content"][1]["text"] == "Which emotion?"
    assert request.body == {"model": "mock", "temperature": 0, "max_tokens": 16, "top_k": 1}


def test_a_null_in_the_extra_body_drops_the_temperature_and_the_result_says_so():
    with serving(in_turn("fear")) as server:
        ask(server.url, extra_body={"temperature": None})
    assert "temperature" not in server.requests[0].body
    model = ChatModel("mock", server.url, {"temperature": None})
    assert "greedy" not in model.choices["decoding"]


def test_settings_hold_what_moves_an_answer_and_nothing_else():
    url = dead_url()
    plain = ChatModel("a", url).settings
    assert ChatModel("a", f"{url}/", timeout=1, retries=0).settings == plain
    others = [("b", url), ("a", f"{url}beta"), ("a", url, {"seed": 1}), ("a", url, None, 9)]
    assert all(ChatModel(*other).settings != plain for other in others)


@pytest.mark.parametrize(
    ("reply", "text", "ending"),
    [
        (completion(" The face of", "length"), " The face of", "cut_off"),
        (completion(None, "length"), "", "cut_off"),
        (completion(None, refusal="I can't help."), "I can't help.", "refused"),
        (completion(None, "content_filter"), "", "refused"),
        (completion("sadness", "content_filter"), "", "refused"),
        (Reply(400, {"error": {"code": "content_filter", "message": "no"}}), "", "refused"),
        (Reply(400, [{"error": {"code": "data_inspection_failed"}}]), "", "refused"),
        (Reply(200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}), "", "refused"),
        (Reply(200, {"choices": [{"finish_reason": "length"}]}), "", "cut_off"),
        (completion(""), "", None),
        (completion(None, reasoning_content="It could be sad."), "", None),
        (completion(None, "tool_calls", tool_calls=[{"id": "1"}]), "", None),
        (completion([{"type": "thinking"}, {"type": "text", "text": "sad"}]), "sad", None),
        (Reply(200, {"choices": [{"message": {"content": "sad"}}]}), "sad", None),
    ],
)
def test_refusals_and_cut_off_replies_are_answers_and_not_asked_again(reply, text, ending):
    with serving(in_turn(reply)) as server:
        answer = ask(server.url)
    assert (answer.text, answer.ending, len(server.requests)) == (text, ending, 1)


@pytest.mark.parametrize(
    "fault",
    [
        Reply(429, {"error": {"message": "slow down"}}),
        Reply(500, "Internal Server Error"),
        HANG,
        DROP,
        Reply(200, "<html>Log in</html>", {"Content-Type": "text/html"}),
        Reply(200, '{"choices": [{"mess', {"Content-Type": "application/json"}),
        Reply(200, {"choices": []}),
        Reply(200, {"choices": [{"finish_reason": "stop"}]}),
        Reply(200, {"choices": [{"message": {}}]}),
        Reply(200, {"error": {"message": "upstream failed"}}),
        completion("The face", "error"),
        completion(None),
        completion(None, None),
        completion([]),
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_no_answer(fault):
    timeout = 0.5 if fault is HANG else 60
    with serving(in_turn(fault, "fear")) as server:
        assert ask(server.url, timeout=timeout).text == "fear"
    with serving(in_turn(fault)) as server, pytest.raises(TransientError, match="after 2 tries"):
        ask(server.url, timeout=timeout, retries=1)


def test_pauses_double_and_obey_retry_after(pauses):
    waits = ["soon", "0", "7", formatdate(time() + 100, usegmt=True)]
    with serving(in_turn(*(Reply(429, "", {"Retry-After": w}) for w in waits), "fear")) as server:
        ask(server.url)
    assert 0.375 <= pauses[0] <= 0.5
    assert 0.75 <= pauses[1] <= 1
    assert pauses[2] == 7
    assert 30 < pauses[3] <= 100


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([{"error": {"code": 429, "details": [{}, {"retryDelay": "17s"}]}}], 17),
        (
            {"error": {"message": "Please retry in 57.8s.", "details": [{"retryDelay": "57s"}]}},
            57.8,
        ),
        ({"error": {"message": "Limit 30000. Please try again in 1m2.5s. See tier 5 s"}}, 62.5),
        ({"error": {"message": "Please retry after 6 seconds."}}, 6),
        ({"error": {"message": "Please try again in 20ms."}}, 2),
        ([], 2),
    ],
)
def test_the_longer_of_the_delays_in_header_and_body_is_obeyed(body, seconds, pauses):
    with serving(in_turn(Reply(429, body, {"Retry-After": "2"}), "fear")) as server:
        ask(server.url)
    assert pauses == [pytest.approx(seconds)]


@pytest.mark.parametrize("reply", [completion("fear"), Reply(500, "Overloaded")])
def test_the_timeout_bounds_a_reply_that_trickles(reply):
    with serving(
        in_turn(replace(reply, blanks=100), replace(completion("joy"), blanks=2))
    ) as server:
        with pytest.raises(TransientError, match=r"no whole reply in 1 s"):
            ask(server.url, timeout=1, retries=0)
        assert ask(server.url).text == "joy"


def test_a_server_that_refuses_both_names_of_the_limit_is_not_asked_for_ever():
    error = {"code": "unsupported_parameter", "message": "No max_tokens of any kind"}
    with serving(in_turn(Reply(400, {"error": error}))) as server, pytest.raises(InputError):
        ask(server.url)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (Reply(400, {"detail": "Server is pinned to 'x'."}), 2, "400: Server is pinned to 'x'."),
        (Reply(422, {"detail": [{"msg": "Unexpected field"}]}), 2, "Unexpected field"),
        (Reply(401, {"error": {"message": "Wrong key"}}), 2, "AFFECTBENCH_API_KEY"),
        (Reply(400, [{"error": {"message": "Unknown field"}}]), 2, "400: Unknown field."),
        (Reply(429, [{"error": {"details": [{"retryDelay": "900s"}]}}]), 1, "pause of 900 s"),
        (Reply(404, "Not Found"), 1, "ends in /v1"),
        (Reply(307, "", {"Location": "/elsewhere"}), 1, "status 307"),
        (Reply(429, {"error": {"code": "credit_balance_exhausted"}}), 1, "Add credit"),
        (Reply(429, {"error": {"code": "project_spend_limit_exceeded"}}), 1, "raise its limit"),
        (Reply(429, {"error": {"code": "organization_usage_limit_exceeded"}}), 1, "its limit"),
        (Reply(400, {"error": {"message": "Your credit balance is too low"}}), 1, "Add credit"),
        (Reply(400, {"error": {"code": "Arrearage"}}), 1, "Add credit"),
        (Reply(403, {"error": "You have reached your monthly spending limit"}), 1, "Add credit"),
        (Reply(429, "daily limit", {"Retry-After": "3600"}), 1, "pause of 3,600 s"),
    ],
)
def test_a_fault_that_no_retry_mends_stops_at_once(reply, status, words):
    with serving(in_turn(reply)) as server, pytest.raises((InputError, IncompleteError)) as caught:
        ask(server.url)
    assert not isinstance(caught.value, TransientError)
    assert (caught.value.exit_status, len(server.requests)) == (status, 1)
    assert words in str(caught.value)


@pytest.mark.parametrize("code", ["insufficient_quota", "rate_limit_exceeded"])
def test_a_throttle_is_waited_out(code, pauses):
    with serving(in_turn(Reply(429, {"error": {"code": code}}), "fear")) as server:
        assert ask(server.url).text == "fear"


def test_a_quota_that_outlasts_a_minute_stops_the_run_with_its_cause(pauses):
    empty = Reply(429, {"error": {"code": "insufficient_quota"}})
    with serving(in_turn(*[empty] * 5)) as server, pytest.raises(IncompleteError) as caught:
        ask(server.url)
    assert "Add credit" in str(caught.value)
    assert not isinstance(caught.value, TransientError)
    assert sum(pauses) > 60


@pytest.mark.parametrize("retries", [0, 50])
def test_a_dead_server_stops_the_run_after_short_pauses(retries, pauses):
    with pytest.raises(IncompleteError, match="can't be reached") as caught:
        ask(dead_url(), retries=retries)
    assert not isinstance(caught.value, TransientError)
    assert sum(pauses) <= 1.5


def test_another_server_gets_nothing_of_the_openai_account(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", SECRET)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Account: {SECRET}")
    with serving(in_turn("fear")) as server:
        ask(server.url)
        monkeypatch.setenv("AFFECTBENCH_API_KEY", "its-own\n")
        ask(server.url)
    assert [r.headers["Authorization"] for r in server.requests] == [None, "Bearer its-own"]
    assert not any(SECRET in str(request.headers) for request in server.requests)


@pytest.mark.parametrize("status", [200, 401, 500])
def test_a_key_that_the_server_quotes_is_not_printed(status, monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_API_KEY", SECRET)
    reply = Reply(status, {"error": {"message": f"Wrong key {SECRET}\x1b[2J"}})
    with serving(in_turn(reply)) as server, pytest.raises((InputError, TransientError)) as caught:
        ask(server.url)
    assert "Wrong key [key] [2J" in str(caught.value)


def test_a_damaged_key_is_refused_unprinted(monkeypatch):
    monkeypatch.setenv("AFFECTBENCH_API_KEY", f"{SECRET}\nmore")
    with serving(in_turn("fear")) as server, pytest.raises(InputError) as caught:
        ask(server.url)
    assert SECRET not in str(caught.value)
    assert not server.requests


def test_the_choice_of_server_and_key(monkeypatch):
    """`find_server` only reads texts: there is no client here that could connect."""
    for url in (None, OPENAI_URL):
        with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
            find_server(url, "--base-url", "OTHER").key()
    monkeypatch.setenv("OPENAI_BASE_URL", dead_url())
    with pytest.raises(InputError, match="Give that address to --base-url"):
        find_server(None, "--base-url", "OTHER")


@pytest.mark.parametrize(
    "form",
    [
        "http://me:{key}@{place}",
        "http://{place}?key={key}",
        "http://{place}" + API_VERSION + "&key={key}",
        "http://{place}?key={key}" + API_VERSION,
        "{place}",
        "ftp://{place}",
    ],
)
def test_a_url_with_credentials_or_without_http_is_refused(form):
    url = form.format(key=SECRET, place=dead_url().removeprefix("http://"))
    with pytest.raises(InputError, match="--base-url") as caught:
        ChatModel("mock", url)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_tokens": 0},
        {"max_tokens": "many"},
        {"retries": -1},
        {"timeout": 0},
        {"extra_body": [1]},
        {"extra_body": {"stream": True}},
        {"extra_body": {"model": "other"}},
    ],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(InputError, match=next(iter(settings)).replace("_b", "-b")):
        ChatModel("mock", dead_url(), **settings)


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "network_error", "cancelled"])
def test_a_reply_that_the_server_broke_off_is_asked_again(reason):
    with serving(in_turn(completion("The", reason), "fear")) as server:
        assert ask(server.url).text == "fear"
