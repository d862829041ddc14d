import os
from pathlib import Path

import pytest
from command_line import cli_json
from study_files import fits, write_study


def as_on_windows(rename):
    def refusing(source, target):
        if Path(target).is_dir():
            raise PermissionError(5, "Access is denied", str(target))
        rename(source, target)

    return refusing


@pytest.mark.usefixtures("subjects")
def test_a_fit_is_shared_where_no_folder_can_be_renamed_onto_another(tmp_path, monkeypatch):
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    done = cli_json("study", write_study(tmp_path, runs=[{"name": "a"}, {"name": "b"}]))
    assert [result["metrics"]["accuracy"]["value"] for result in done["results"]] == [1, 1]
    assert len(fits(tmp_path)) == 2
