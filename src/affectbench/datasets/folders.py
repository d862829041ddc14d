"""Looking through folders: for those named after classes, and for where image paths start."""

import filecmp
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from affectbench.core.emotions import class_name
from affectbench.core.errors import DataError, InputError, NotFoundError, counted, some
from affectbench.core.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_litter
from affectbench.core.notices import Notice
from affectbench.core.records import Record, Source, Target
from affectbench.media.images import ImageFile
from affectbench.media.video import VideoFile
from affectbench.tables.candidates import choose

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "publictest"), "validation"),
    **dict.fromkeys(("test", "testing", "privatetest"), "test"),
}
# A table's cell or a file's name may also spell a split as no folder does.
SPLIT_WORDS = SPLIT_NAMES | {
    "trn": "train",
    **dict.fromkeys(("eval", "evaluation", "public_test"), "validation"),
    **dict.fromkeys(("tst", "holdout", "heldout", "private_test"), "test"),
}
_OF_SPLIT = re.compile(r"[ _-]?(?:set|data|dataset|images?|imgs?|faces|split|dir)")
PERSON_CODE = re.compile(r"(?i)(?:s|p|sub|subj|subject|participant|person|actor)[ _-]?\d+")


def split_in(name: str) -> str | None:
    """The one split that a name such as `train_labels` or `test-00001` mentions."""
    words = [name.lower()] if name.lower() in SPLIT_WORDS else re.findall("[a-z]+", name.lower())
    splits = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries in name order, without what operating systems and editors leave."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if not is_litter(entry.name)]
    return sorted(kept, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()]


def files_in(folder: Path, suffixes: Collection[str] = ()) -> list[Path]:
    """With `suffixes`, only the files that have one of them, in any letter case."""
    files = (folder / entry.name for entry in _entries(folder) if not entry.is_dir())
    return [file for file in files if not suffixes or file.suffix.lower() in suffixes]


def child(folder: Path, *names: str) -> Path | None:
    """The first of the named entries that exists, in any letter case."""
    present = {entry.name.lower(): entry.name for entry in _entries(folder)}
    return next((folder / present[name.lower()] for name in names if name.lower() in present), None)


def descend(place: Path | None, *names: str) -> Path | None:
    """The entry at the end of these names, in any letter case."""
    for name in names:
        place = place and child(place, name)
    return place


def split_folders(root: Path) -> list[tuple[str, Path]]:
    named = [(SPLIT_NAMES.get(_OF_SPLIT.sub("", f.name.lower())), f) for f in subfolders(root)]
    return [(split, folder) for split, folder in named if split]


def walk(folder: Path, prefix: str = "", only: Collection[str] = ()) -> Iterator[tuple[str, Path]]:
    """Every file below `folder`, or `only` those of some suffixes, with its name after `prefix`."""
    found = ((name, Path(file)) for name, file in _walk(folder, prefix))
    return ((name, file) for name, file in found if not only or file.suffix.lower() in only)


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, str]]:
    """Paths stay text here: making a Path costs more than listing its file."""
    for entry in _entries(folder):
        name = prefix + unicodedata.normalize("NFC", entry.name)
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{name}/")
        else:
            yield name, entry.path


def read_class_folders(
    root: Path, codes: Mapping[int, str], *, videos: bool = False, depth: int = 0
) -> tuple[list[Record], list[Notice]]:
    """`class/image` or `split/class/image`. Ids are the paths below `root`.

    `depth` further levels of folders may lie above the classes.
    """
    records: list[Record] = []
    kinds: dict[str, Callable[[str], Source]] = dict.fromkeys(IMAGE_SUFFIXES, ImageFile)
    kinds |= dict.fromkeys(VIDEO_SUFFIXES if videos else (), lambda file: VideoFile(Path(file)))
    splits = split_folders(root)
    in_splits = {folder for _, folder in splits}
    others = [folder for folder in subfolders(root) if splits and folder not in in_splits]
    skipped = [name for folder in others for name, _ in walk(folder, f"{folder.name}/")]
    for split, parent in splits or [("", root)]:
        folders = [parent]
        for _ in range(depth + 1):
            loose = (file for above in folders for file in files_in(above, kinds))
            skipped += [file.relative_to(root).as_posix() for file in loose]
            folders = [folder for above in folders for folder in subfolders(above)]
        for folder in folders:
            try:
                target = Target(class_name(folder.name, codes))
            except ValueError as error:
                raise DataError(f"The folder {folder}: {error}") from None
            for name, file in _walk(folder, f"{folder.relative_to(root).as_posix()}/"):
                if kind := kinds.get(name[name.rfind(".") :].lower()):
                    records.append(Record(name, target, {"image": kind(file)}, split or None))
                else:
                    skipped.append(name)
    return records, left_out(skipped, root, "lie outside the class folders or are of no known type")


def left_out(names: Sequence[str], root: Path, why: str) -> list[Notice]:
    message = f"Left out {counted(len(names), 'file')} of {root} that {why}: {some(names, 3)}."
    return [Notice("files-skipped", message)] if names else []


_IMAGES_TRIED = 20


def given_root(root: str | Path) -> Path:
    """The value of --image-root, which must be a folder."""
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise NotFoundError(f"--image-root {folder} is not a folder. Check the path.")
    return folder


def _candidates(file: Path, given: str | Path | None) -> list[Path]:
    """The likeliest first. `A-Train-full.jsonl` goes with `A-Train-full/`, `A-Train/` or `A/`."""
    stem = file.stem
    names = [stem, *(stem[: cut.start()] for cut in re.finditer(r"(?<=.)[-_]", stem))]
    names.sort(key=len, reverse=True)
    if given:
        root = given_root(given)
        return [root / stem, root, *(root / name for name in names)]
    folder = file.absolute().parent
    near = folder, folder / "images", folder.parent, folder.parent / "images"
    named = [folder / name for name in names]
    return [named[0], *near, *named[1:], folder.parent.parent, folder.resolve().parent.parent]


def find_image_root(
    file: Path, paths: Sequence[str], given: str | Path | None
) -> tuple[Path | None, list[Notice]]:
    """The folder near `file`, or at `given`, that has the most of a sample of its images."""
    tried = [*paths[:_IMAGES_TRIED], *paths[:: max(1, len(paths) // _IMAGES_TRIED)]]
    held = {
        root: [path for path in tried if (root / path).is_file()]
        for root in _candidates(file, given)
    }
    root = max(held, key=lambda root: len(held[root]))
    if not held[root]:
        message = (
            f"The images of {file}, such as {paths[0]}, were not found. Predictions can be scored "
            "without them. For a run, --image-root names the folder at which these paths start."
        )
        return None, [Notice("images-missing", message, "note")]

    def same(first: str, second: str) -> bool:
        return all(filecmp.cmp(Path(first, p), Path(second, p), False) for p in held[root])

    rivals = (str(rival) for rival in held if held[rival] == held[root])
    sure = [str(given_root(given))] if given else [str(file.absolute().with_suffix(""))]
    role = "the folder of its images"
    root = Path(
        choose(rivals, where=file, role=role, flag="--image-root", sure=sure, same=same) or ""
    )
    read = f"The images of {file} were read from {root}."
    is_obvious = Path(paths[0]).is_absolute() or root.samefile(given_root(given or file.parent))
    return root, [] if is_obvious else [Notice("image-root", read, "note")]


def none_at_given_root(file: Path, example: str, given: str | Path) -> InputError:
    return NotFoundError(
        f"--image-root {given} has none of the files that {file} lists, such as {example}. Name "
        "the folder at which these paths start."
    )
