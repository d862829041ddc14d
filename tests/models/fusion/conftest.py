import pytest
from stream_toys import model_file, people, run

SITUATIONS = [
    *people("train", 6, ["fear"], place="Cellar", time="23:10"),
    *people("train", 2, ["anger"], place="Cellar", time="night"),
    *people("train", 8, place="park", time="09:00"),
]


@pytest.fixture(scope="session")
def fused(tmp_path_factory):
    """A briefly trained model of all streams but the context. Tests must not change the folder."""
    folder = tmp_path_factory.mktemp("fused")
    rows = [
        *(row | {"lacks": "context"} for row in SITUATIONS),
        *people("test", 8, place="Cellar", time="02:00", pairs="dark wall; wet floor"),
        *people("test", 2, lacks="face"),
        *people("test", 2, lacks="face posture gait"),
    ]
    return folder, run(folder, rows, epochs=4)


@pytest.fixture(scope="session")
def joined(tmp_path_factory):
    """The file that joins a face and a gait stream, each with a class that the other lacks."""
    folder = tmp_path_factory.mktemp("joined")
    for name, own in (("face", "surprise"), ("gait", "neutral")):
        classes = ("sadness", own, "anger", "fear")
        run(folder / name, people("train", 8, classes) + people("test", 4, classes), streams=name)
    parts = [str(model_file(folder / name).relative_to(folder)) for name in ("face", "gait")]
    (folder / "both.toml").write_text(f'kind = "joined"\nparts = {parts}\n')
    return folder / "both.toml"
