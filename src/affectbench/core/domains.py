"""How a cross-domain split names its source, so that stored runs can be told apart by it."""

_PREFIX, _END = "source: ", "; target: "


def cross_domain_split(source: str, target: str) -> str:
    return f"{_PREFIX}{source}{_END}{target}"


def source_of(split: str) -> str | None:
    """None for a split that is not cross-domain."""
    return split.removeprefix(_PREFIX).partition(_END)[0] if split.startswith(_PREFIX) else None
