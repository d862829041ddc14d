"""Text as a model's input and output."""

from dataclasses import dataclass

from affectbench.core.hashing import digest_bytes


@dataclass(frozen=True, slots=True)
class Text:
    """A source for the input `question`."""

    text: str

    def load(self) -> str:
        return self.text

    def digest(self) -> str:
        return digest_bytes(self.text.encode())


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply as it came. `ending` is `cut_off` or `refused` if it did not end by itself.

    `served_by` is the model's name as the server gave it.
    """

    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    ending: str | None = None
    served_by: str | None = None
