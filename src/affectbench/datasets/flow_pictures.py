"""Ready-made pictures of a clip's flow, with u, v and strain as red, green and blue.

STSTNet's authors began this layout. A subject's `u_train` repeats the other subjects' `u_test`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from affectbench.core.errors import InputError
from affectbench.core.options import DataOptions
from affectbench.core.records import Record
from affectbench.datasets.folders import child, read_class_folders, subfolders
from affectbench.datasets.reader import Contents, Layout

CODES = {0: "negative", 1: "positive", 2: "surprise"}


def flow_layout(subjects: str, joint: str, codes: Mapping[int, str] = CODES) -> Layout:
    """Of the folders that match `subjects`. With `joint`, ids are those of the clips themselves."""

    def read(place: Path, options: DataOptions) -> Contents | None:
        while len(folders := subfolders(place)) == 1 and not child(folders[0], "u_test"):
            place = folders[0]
        records: dict[str, Record] = {}
        notices = []
        for folder in folders:
            name, tested = folder.name, child(folder, "u_test")
            if not (tested and re.fullmatch(subjects, name)):
                continue
            found, skipped = read_class_folders(tested, options.codes or codes)
            notices += skipped
            for one in found:
                clip = re.sub(f"^({re.escape(name)}_)+", "", Path(one.id).stem.strip())
                if (key := f"{name}{joint}{clip}") in records:
                    raise InputError(f"{folder} has two pictures of the clip {clip}. Keep one.")
                inputs = dict.fromkeys(("image", "flow"), one.inputs["image"])
                records[key] = Record(key, one.target, inputs, group=name)
        for flag in ("sampling", "detect"):
            if records and getattr(options, flag):
                raise InputError(f"{place} holds flow pictures, and no frames. Drop --{flag}.")
        return Contents([*records.values()], notices) if records else None

    described = "<subject>/u_test/<class or code>/<clip>.png, with u, v and strain as RGB"
    return Layout("flow pictures", described, read, met_real_data=True)
