"""A judge's verdicts on answers: cached, resumed, and never made up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

from affectbench.clients.chat import DEFAULT_WORKERS, ChatClient, RejectedError
from affectbench.clients.replies import ASKED_AGAIN, has_changed
from affectbench.clients.servers import find_server
from affectbench.core.errors import (
    ChangedError,
    IncompleteError,
    InputError,
    OptionError,
    TransientError,
    counted,
    some,
)
from affectbench.core.hashing import fingerprint
from affectbench.core.model import Answer
from affectbench.core.notices import Notice
from affectbench.core.options import JudgeOptions
from affectbench.core.parallel import map_ahead, map_unordered
from affectbench.core.progress import progress
from affectbench.judge.prompt import PROBE_PAIRS, JudgePrompt, probe_notices
from affectbench.store.cache import cache_folder
from affectbench.store.files import append_line, appended_lines

Pair = tuple[str, str]

_SHORTEST_TIMEOUT, _SLOWEST_TOKENS_PER_SECOND, _RETRIES = 60.0, 10, 3
_FAILURES_BEFORE_A_CHECK = 8
_FAILED_ENDINGS: dict[str | None, str] = {
    "cut_off": "cut off by --judge-max-tokens",
    "refused": "refused",
}


@dataclass(frozen=True)
class Verdicts:
    """`scores` has a row per pair and an entry per repeat. None is a failed verdict, not a zero.

    `prompt` names the prompt, and the decoding if that is not the default.
    """

    scores: list[list[float | None]]
    served_by: tuple[str, ...]
    prompt: str
    notices: list[Notice]


def judge_destination(options: JudgeOptions) -> str:
    """Where the texts would go. It checks the options and sends nothing."""
    return _client(options).destination


def judge_texts(
    pairs: Sequence[Pair], options: JudgeOptions, workers: int | None = None
) -> Verdicts:
    """Rate each (reference, answer). Raises IncompleteError if the server is gone."""
    judge = _Judge(options, workers or DEFAULT_WORKERS)
    probe = {fingerprint(*pair, 0): pair for pair in PROBE_PAIRS}
    rows = [[fingerprint(*pair, repeat) for repeat in range(options.repeats)] for pair in pairs]
    wanted = {key: pair for row, pair in zip(rows, pairs, strict=True) for key in row}
    judge.require_the_same(wanted)
    judge.collect(probe, "Probing the judge", check_after=len(probe))
    judge.collect(wanted, "Judging", check_after=_FAILURES_BEFORE_A_CHECK)
    judge.require_verdicts(wanted)
    notices = probe_notices([judge.score(key) for key in probe], judge.prompt)
    return Verdicts(
        [[judge.score(key) for key in row] for row in rows],
        judge.served_by(wanted),
        judge.asking,
        notices + judge.failure_notes(key for row in rows for key in row),
    )


def _client(options: JudgeOptions) -> ChatClient:
    adapter, _, name = options.model.partition(":")
    if adapter != "openai" or not name:
        raise OptionError(
            f"--judge can't be '{options.model}'. Use openai:NAME, as in openai:gpt-4o-mini, with "
            "--judge-base-url for a server of your own."
        )
    server = find_server(options.base_url, "--judge-base-url", "AFFECTBENCH_JUDGE_API_KEY")
    return ChatClient(
        name,
        server,
        max_tokens=options.max_tokens,
        timeout=max(_SHORTEST_TIMEOUT, options.max_tokens / _SLOWEST_TOKENS_PER_SECOND),
        retries=_RETRIES,
        without_temperature="--judge-temperature none",
        extra_body={"temperature": None if options.temperature == "none" else options.temperature},
    )


def _decoding(options: JudgeOptions) -> str:
    """Empty for the defaults."""
    given = options.temperature
    if (given, options.max_tokens) == (JudgeOptions.temperature, JudgeOptions.max_tokens):
        return ""
    temperature = "as the server likes" if given == "none" else f"{given:g}"
    return f", temperature {temperature}, at most {options.max_tokens} tokens"


class _Cache:
    """Usable replies as JSON Lines, only ever appended to, and shared by all runs.

    A torn or damaged line is asked for again. A read-only cache is no error.
    """

    def __init__(self, *judge: str) -> None:
        self.path = cache_folder() / "verdicts" / f"{fingerprint(*judge)}.jsonl"

    def read(self) -> dict[str, Answer]:
        replies: dict[str, Answer] = {}
        with suppress(OSError):
            for line in appended_lines(self.path):
                with suppress(ValueError, TypeError):
                    checksum, key, text, served_by = line
                    if checksum == fingerprint(key, text, served_by):
                        replies.setdefault(key, Answer(text, served_by=served_by))
        return replies

    def add(self, key: str, reply: Answer) -> None:
        row = (key, reply.text, reply.served_by)
        with suppress(OSError):
            append_line(self.path, [fingerprint(*row), *row])


class _Judge:
    def __init__(self, options: JudgeOptions, workers: int) -> None:
        self.prompt = JudgePrompt.for_scale(options.scale)
        self._client, self._workers = _client(options), workers
        self.asking = self.prompt.name + _decoding(options)
        self._cache = _Cache(options.model, self._client.server.url, self.asking)
        self._replies = self._cache.read()
        self._failures: dict[str, str] = {}
        self._outages: set[str] = set()

    def require_the_same(self, wanted: Mapping[str, Pair]) -> None:
        """Stored verdicts serve only if the judge still gives the oldest and the newest."""
        self._replies = {key: reply for key, reply in self._replies.items() if key in wanted}
        stored, half = [*self._replies], ASKED_AGAIN // 2
        keys = [*dict.fromkeys(stored[:half] + stored[-half:])]

        def ask() -> list[Answer]:
            messages = (self.prompt.messages(*wanted[key]) for key in keys)
            return [*map_ahead(self._client.ask, messages, self._workers)]

        before = [self._replies[key] for key in keys]
        if has_changed(before, ask, lambda reply: str(self.prompt.read(reply))):
            raise self._swapped()

    def _swapped(self) -> InputError:
        return ChangedError(
            f"The judge at {self._client.server.url} is not the one that gave the stored verdicts. "
            f"Bring that one back, or delete {self._cache.path} to have every answer judged anew."
        )

    def require_verdicts(self, wanted: Mapping[str, Pair]) -> None:
        """A passing failure is no verdict, and a score without any verdict is no score."""
        if len(self.served_by(wanted)) > 1:
            raise self._swapped()
        failed = [key for key in wanted if self.score(key) is None]
        if failed and (len(failed) == len(wanted) or self._outages.intersection(failed)):
            raise IncompleteError(
                f"The judge's score is incomplete. {self.failure_notes(failed)[0].message}"
            )

    def score(self, key: str) -> float | None:
        return self.prompt.read(self._replies[key]) if key in self._replies else None

    def served_by(self, keys: Iterable[str]) -> tuple[str, ...]:
        names = {self._replies[key].served_by for key in keys if key in self._replies}
        return tuple(sorted(filter(None, names)))

    def failure_notes(self, keys: Iterable[str]) -> list[Notice]:
        reasons = Counter(self._failures[key] for key in keys if self.score(key) is None)
        if not reasons:
            return []
        listed = some((f"{reason} ({count:,})" for reason, count in reasons.most_common()), 3)
        message = (
            f"{counted(reasons.total(), 'verdict')} failed: {listed}. The same command asks for "
            "only these again."
        )
        return [Notice("judge-failures", message, "note")]

    def collect(self, wanted: Mapping[str, Pair], title: str, check_after: int) -> None:
        """Ask for the verdicts that are missing."""
        missing = [(key, pair) for key, pair in wanted.items() if self.score(key) is None]
        unanswered = 0
        with (
            progress(title, len(wanted), len(wanted) - len(missing)) as advance,
            closing(map_unordered(self._ask, missing, self._workers)) as results,
        ):
            for answered in results:
                unanswered = 0 if answered else unanswered + 1
                if unanswered == check_after:
                    self._require_a_working_server()
                    unanswered = 0
                advance(1)

    def _ask(self, request: tuple[str, Pair]) -> bool:
        """Whether the judge replied at all."""
        key, pair = request
        try:
            reply = self._client.ask(self.prompt.messages(*pair))
        except (TransientError, RejectedError) as error:
            # One text may be too long for the judge, which must not cost the other verdicts.
            self._failures[key] = str(error).rstrip(".")
            self._outages.update([key] if isinstance(error, TransientError) else ())
            return False
        self._replies[key] = reply
        if self.prompt.read(reply) is None:
            self._failures[key] = _FAILED_ENDINGS.get(reply.ending, "no score on the scale")
        else:
            self._cache.add(key, reply)
        return True

    def _require_a_working_server(self) -> None:
        """A harmless request tells a broken server from a row of texts that it can't take."""
        try:
            self._client.ask(self.prompt.messages(*PROBE_PAIRS[0]))
        except TransientError as error:
            raise IncompleteError(
                f"The judge is not answering: {error} Its verdicts so far are kept: the same "
                "command resumes."
            ) from None
