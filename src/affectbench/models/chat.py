"""`openai:NAME`: a vision-language model behind any OpenAI-compatible server."""

import threading
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from affectbench.clients.chat import DEFAULT_WORKERS, ChatClient
from affectbench.clients.servers import find_server
from affectbench.core.errors import IncompleteError, OptionError
from affectbench.core.model import Answer
from affectbench.core.samples import Pixels, Sample, pictures_of
from affectbench.media.images import encode_png

DEFAULT_MAX_TOKENS = 512
KEY_VARIABLE = "AFFECTBENCH_API_KEY"
# Fewer could be most of the first replies by chance.
_FILTERED_BEFORE_A_STOP = 16


def require_whole_number(setting: str, value: object, least: int) -> None:
    if type(value) is not int or value < least:
        raise OptionError(f"--set {setting} takes a whole number from {least}, not '{value}'.")


class ChatModel:
    output = "text"
    inputs = ("image",)
    takes_examples = True
    # One request per batch, so that each answer is stored as it arrives.
    batch_size = 1
    thread_safe = True
    workers = DEFAULT_WORKERS
    files = ()
    version = 1
    served = True

    def __init__(
        self,
        name: str,
        /,
        base_url: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        timeout: float = 120,
        retries: int = 4,
    ) -> None:
        require_whole_number("max_tokens", max_tokens, 1)
        require_whole_number("retries", retries, 0)
        if type(timeout) not in (int, float) or not 0 < timeout <= 86_400:
            raise OptionError(f"--set timeout takes seconds, up to a day, not '{timeout}'.")
        if not isinstance(extra_body, Mapping | None):
            raise OptionError("--extra-body takes a JSON object, as in '{\"seed\": 1}'.")
        server = find_server(base_url, "--base-url", KEY_VARIABLE)
        self._client = ChatClient(
            name,
            server,
            max_tokens=max_tokens,
            timeout=timeout,
            retries=retries,
            without_temperature="--extra-body '{\"temperature\": null}'",
            extra_body=extra_body,
        )
        self._counting, self._replies, self._filtered = threading.Lock(), 0, 0
        self.destination = self._client.destination
        self.settings = {
            "model": name,
            "base_url": server.url,
            "max_tokens": max_tokens,
            "extra_body": dict(extra_body or {}),
        }
        temperature = self._client.fields.get("temperature", "as the server likes")
        decoding = "greedy" if temperature == 0 else f"temperature {temperature}"
        self.choices = {
            "input": "PNG at its own size",
            "decoding": f"{decoding}, at most {max_tokens} tokens",
            "server": server.url,
        }

    def predict(self, samples: Sequence[Sample]) -> list[Answer]:
        return [self._counted(self._client.ask(conversation(one, _picture))) for one in samples]

    def _counted(self, answer: Answer) -> Answer:
        """Stops if a filter blocks most samples. A refusal in words is the model's own answer."""
        blocked = answer.ending == "refused" and not answer.text
        with self._counting:
            replies = self._replies = self._replies + 1
            filtered = self._filtered = self._filtered + blocked
        if blocked and filtered >= _FILTERED_BEFORE_A_STOP and 2 * filtered > replies:
            raise IncompleteError(
                f"The content filter of {self._client.server.url} blocked {filtered:,} of "
                f"{replies:,} samples, so a score would measure the filter. Blocked samples are "
                "stored as refused, and the same command goes on with the rest. After relaxing "
                "the filter, choose another --out."
            )
        return answer


def _picture(pixels: Pixels) -> dict[str, Any]:
    url = f"data:image/png;base64,{b64encode(encode_png(pixels)).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def conversation(sample: Sample, picture: Callable[[Pixels], object]) -> list[dict[str, Any]]:
    """Each example as a question with its reply, and then the sample's own question."""
    messages = []
    for example in getattr(sample, "examples", None) or ():
        reply = {"type": "text", "text": example.reference.reply}
        messages += [*conversation(example, picture), {"role": "assistant", "content": [reply]}]
    content = [*map(picture, pictures_of(sample)), {"type": "text", "text": sample.question}]
    return [*messages, {"role": "user", "content": content}]
