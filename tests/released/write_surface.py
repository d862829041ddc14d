"""Pin a release's interface and protocols, after write_folders.py.

    python tests/released/write_surface.py VERSION CHECKOUT

CHECKOUT is the release's source tree, whose docs and examples say which attributes are public.
"""

import dataclasses
import json
import os
import re
import sys
import tomllib
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
sys.path[0] = str(HERE.parent)

from released import protocols, replay, surface  # noqa: E402
from released.drawn_data import pack, write_look_alikes  # noqa: E402

import affectbench  # noqa: E402

# Where a data set is not in a folder of its own name.
PLACES = {
    "custom": "data/faces/manifest.csv",
    "custom-au": "data/faces/units.csv",
    "custom-reasoning": "data/faces/texts.csv",
    "custom-valence-arousal": "data/faces/ratings.csv",
    "aff-wild2-va": "look-alikes/aff-wild2",
    "aff-wild2-au": "look-alikes/aff-wild2",
    "custom-micro": "data/clips",
    "source": "data/faces/manifest.csv",
    "target": "data/faces/texts.csv",
    "raf-db-original": "data/raf-db",
}


def documented(checkout):
    """The attributes that the docs and examples show."""
    pages = [file.read_text() for file in (checkout / "README.md", *checkout.glob("docs/**/*.md"))]
    code = [block for page in pages for block in re.findall(r"```python\n(.*?)```", page, re.S)]
    code += [file.read_text() for file in checkout.glob("examples/**/*.py")]
    spans = [span for page in pages for span in re.findall(r"(?<!`)`([^`\n]+)`", page)]
    bare = [re.sub(r'""".*?"""|#[^\n]*', "", text, flags=re.S) for text in code]
    words = set(re.findall(r"(?:\.|def |^    (?=\w+ =))(\w+)", "\n".join(bare), re.M))
    words |= {found[1] for span in spans if (found := re.match(r"(\w+)(\(| =|$)", span))}
    return words


def names(checkout):
    paths, words = set(), documented(checkout)
    for module in ("affectbench", "affectbench.extend", "affectbench.extend_torch"):
        paths |= {f"{module}:{name}" for name in import_module(module).__all__}
    for path in sorted(paths):
        thing = surface.imported(path)
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        kept = surface.members(thing) & (words | {field.name for field in fields})
        yield path, {"parameters": surface.parameters(thing), "members": sorted(kept)}


def flags():
    """Each verb's flags. One that takes a value ends in `=`."""
    listed = replay.command("--help").partition("Commands:")[2]
    for verb in re.findall(r"^  (\w+)", listed, re.M):
        found = []
        for usage in re.findall(r"^  (-.*?)(?:  |$)", replay.command(verb, "--help"), re.M):
            words = usage.replace(",", " ").replace(" / ", " ").split()
            ending = "" if words[-1].startswith("-") else "="
            found += [word + ending for word in words if word.startswith("--")]
        yield verb, found


def data_of(name):
    found = {}
    for dataset in (one.name for one in affectbench.show(name).datasets):
        folder = "challenge" if re.match("dfme/(test|10fold:c)", name) else dataset
        places = PLACES.get(dataset, f"data/{dataset}"), f"look-alikes/{folder}"
        found[dataset] = next(place for place in places if Path(place).exists())
    return found


def benchmarks():
    for info in affectbench.list_benchmarks():
        for variant in dict.fromkeys([info.variant, *info.variants]):
            one = affectbench.show(f"{info.id}:{variant}" if variant else info.id)
            name = f"{one.id}{f':{variant}' if variant else ''}@{one.version}"
            data = {} if one.parts else data_of(name)
            with TemporaryDirectory() as out:
                yield name, {"data": data, "protocol": protocols.protocol(name, data, out)}


def write(release, name, content):
    """An entry a line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in dict(content).items())
    (release / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(version, checkout):
    release, checkout = HERE / version, Path(checkout).resolve()
    groups = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["entry-points"]
    write(release, "names", names(checkout))
    write(release, "flags", flags())
    write(release, "entry-points", {group: list(entries) for group, entries in groups.items()})
    models = {entry.name: entry.load() for entry in entry_points(group="affectbench.models")}
    networks = (name for name in groups["affectbench.models"] if hasattr(models[name], "recipe"))
    write(release, "recipes", {name: protocols.recipe(models[name]) for name in networks})
    with TemporaryDirectory() as name:
        os.chdir(scratch := Path(name).resolve())
        os.environ["AFFECTBENCH_CACHE"] = str(scratch / "cache")
        data = replay.unpack(release / "data.tar.xz", scratch / "data")
        pack(write_look_alikes(scratch / "look-alikes"), release / "look-alikes.tar.xz")
        write(release, "protocols", benchmarks())
        keys = {}
        for number, line in enumerate(surface.JSON_COMMANDS):
            replay.lay_out(release, data, folder := scratch / str(number))
            (folder / "look-alikes").symlink_to(scratch / "look-alikes")
            os.chdir(folder)
            keys[line] = surface.json_keys(line)
        write(release, "json-keys", keys)


if __name__ == "__main__":
    main(*sys.argv[1:])
