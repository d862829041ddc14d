"""The command line that repeats a call, whether it came from a shell or from Python."""

from affectbench.benchmarks.locating import ANY_DATASET, DataPaths, as_mapping
from affectbench.core.flags import Flag, Options, flag_name, flags_of


def command_line(
    verb: str, *arguments: object, data: DataPaths, options: tuple[Options, ...], **flags: object
) -> tuple[str, ...]:
    """Of `options`, only what differs from the default shows. A group among `flags` shows whole."""
    words = ["affectbench", verb, *map(str, arguments)]
    for name, path in as_mapping(data).items():
        words += ["--data", str(path) if name == ANY_DATASET else f"{name}={path}"]
    for group in options:
        words += _group_words(group, vars(type(group)()))
    for name, value in flags.items():
        if isinstance(value, Options):
            words += _group_words(value, {})
        else:
            words += Flag("", name=flag_name(name)).words(value)
    return tuple(words)


def _group_words(group: Options, unwritten: dict[str, object]) -> list[str]:
    return [
        word
        for name, flag in flags_of(type(group)).items()
        if getattr(group, name) != unwritten.get(name)
        for word in flag.words(getattr(group, name))
    ]
