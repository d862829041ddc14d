"""What each page of the manual takes for granted. A page with commands needs an entry."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cd_fer_look_alikes as cd_fer
import doc_files as files
import emersk_look_alikes as emersk
import facial_r1_look_alikes as facial_r1
import field_look_alikes as field_sets
import look_alikes
import rated_look_alikes as rated
import spotting_look_alikes as spotting
from doc_files import beside, lines, model_of, predictions, run_of

import affectbench
from affectbench.core.model import FitContext


@dataclass(frozen=True)
class Scene:
    """`files` maps paths to their writers, which run in this order in the scratch folder.

    `shown` maps the start of a block to the file that it is saved as, and `then` has commands
    that use the files which none of the page's own commands does. `instead` replaces text, to
    shrink the work. `names` are known to Python blocks. Commands that hold a word of `outside`
    need a download, a camera, a card or a cluster, and are only parsed.
    """

    files: dict = field(default_factory=dict)
    shown: dict = field(default_factory=dict)
    then: tuple = ()
    instead: dict = field(default_factory=dict)
    names: dict = field(default_factory=dict)
    outside: tuple = ()


FER2013 = {"fer2013": look_alikes.kaggle_folders}
TWO_RUNS = FER2013 | {
    "runs/mine": run_of("standard/fer2013 --model lbp-linear --data fer2013"),
    "runs/baseline": run_of("standard/fer2013 --model majority --data fer2013"),
}
SMOL_VLM = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
ON_FER2013 = "affectbench run standard/fer2013 --data fer2013 --model"
ONE_STREAM = "--model emersk --select last --set epochs=1 --set streams="
CD_FER_PAIRS = [f"cd-fer/raf-db-to-{target}" for target in cd_fer.TARGETS]
CONTEXT = FitContext((), affectbench.ImageSpec((8, 8)), 0, Path(), lambda _: None, list)

SCENES = {
    "README.md": Scene(FER2013 | {"photo.jpg": files.photo}),
    "tutorial.md": Scene(shown={"import numpy": "my_model.py"}),
    "results.md": Scene(
        FER2013 | {"bandai-namco": files.few_gaits}, outside=(SMOL_VLM, "runs/tuned", "stages=grpo")
    ),
    "benchmarks/standard.md": Scene(
        {
            "raf-db": cd_fer.raf_db,
            "affectnet": facial_r1.affectnet_npy,
            "occlusion.txt": lines("test_0001_aligned 3 4"),
        }
    ),
    "benchmarks/spotting.md": Scene({"casme-squared": spotting.write_megc_list}),
    "guides/spotting.md": Scene(
        {
            "videos": spotting.write_long_videos,
            "intervals.csv": lines("subject,video,onset,offset", "s1,v1,40,51"),
        },
        instead={"--detect yunet": "--detect none"},
    ),
    "guides/intensity-and-labels.md": Scene(
        {"coded.csv": rated.intensities, "people.csv": rated.several_labels},
        shown={"id,gold_AU6": "intensities.csv", "id,gold,p_peace": "scores.csv"},
        instead={"--model compact": "--model compact --set epochs=1"},
    ),
    "benchmarks/video.md": Scene(
        {
            "CREMA-D": field_sets.crema_d,
            "DFEW": field_sets.dfew,
            "predictions.csv": predictions("DFEW", "video/dfew", prediction="fear"),
        },
        instead={"--data CREMA-D": "--data CREMA-D --detect none"},
    ),
    "benchmarks/abaw.md": Scene(
        {
            "Aff-Wild2": field_sets.aff_wild2,
            "predictions.csv": predictions("Aff-Wild2", "abaw/va", valence=0.1, arousal=0.2),
        }
    ),
    "benchmarks/cd-fer.md": Scene(
        {
            "sets": cd_fer.all_seven,
            "my_model.toml": files.onnx_model,
            "predictions.csv": predictions("sets", *CD_FER_PAIRS, prediction="fear"),
        }
    ),
    "benchmarks/dfme.md": Scene(
        {
            "dfme": files.dfme,
            "ccac": files.dfme_challenge,
            "micro_sets": files.three_micro_sets,
            "predictions.csv": predictions("micro_sets", "micro/megc2019", prediction="negative"),
        }
    ),
    "benchmarks/emersk.md": Scene(
        {
            "CAER-S": beside(partial(emersk.write_caer_s, base=files.PERSON, box=emersk.FACE_BOX)),
            "emotion-gait": files.few_gaits,
            "people.csv": beside(emersk.write_groupwalk),
            "scores.csv": predictions(
                "people.csv", "emersk/groupwalk", happy=0.4, angry=0.3, sad=0.2, neutral=0.1
            ),
            "own/plaza.mp4": files.video,
            "gemep": emersk.write_gemep,
        },
        shown={"path,track": "own/index.csv", "pattern =": "gemep/gemep.toml"},
        then=(
            "affectbench audit custom/emotion:streams --data own --split all",
            "affectbench audit emersk/gemep-loso --data gemep",
        ),
    ),
    "benchmarks/facial-r1.md": Scene(
        {
            "my.py": files.describing_model,
            "DISFA/test.jsonl": files.authors_disfa,
            "BP4D": facial_r1.bp4d,
            "predictions.csv": predictions("BP4D", "facial-r1/bp4d", prediction="AU1,AU12"),
            "~/faces/faba": facial_r1.faba,
            "~/faces/affectnet": facial_r1.affectnet_npy,
        },
        outside=("base=HuggingFaceTB/SmolVLM-256M-Instruct", "device=cuda:all"),
    ),
    "benchmarks/ferplus.md": Scene(
        {
            "fer2013.csv": beside(look_alikes.fer2013_csv),
            "fer2013new.csv": beside(look_alikes.ferplus_votes),
        }
    ),
    "guides/own-training-loop.md": Scene(FER2013),
    "guides/other-tools.md": Scene(FER2013 | {"deepface.json": files.deepface_output}),
    "guides/mistakes.md": Scene(TWO_RUNS),
    "guides/robustness.md": Scene(FER2013),
    "guides/fairness-and-cost.md": Scene(
        {
            "faces/index.csv": files.drawn_faces,
            "faces/people.csv": lines("subject,gender,age", "s01,f,20", "s02,m,40", "s03,f,60"),
        }
    ),
    "guides/paper.md": Scene(TWO_RUNS),
    "benchmarks/gimefive.md": Scene(FER2013),
    "benchmarks/index.md": Scene(),
    "guides/adaptation.md": Scene(
        {
            "lab": files.drawn_faces,
            "field": partial(files.drawn_faces, size=50),
            "examples": files.examples,
        }
    ),
    "guides/audit.md": Scene(FER2013),
    "guides/compare-and-report.md": Scene(TWO_RUNS, names={"context": CONTEXT}),
    "guides/gpus.md": Scene(outside=("device=cuda", "--devices")),
    "guides/language-models.md": Scene(
        FER2013
        | {"answers.csv": lines("id,reference,answer", "1,A smile.,A grin.", "2,Sad.,Sad.")},
        outside=(SMOL_VLM,),
    ),
    "guides/micro-expressions.md": Scene(
        {"dfme": files.dfme},
        shown={"subject,filename": "own/sheet.csv"},
        then=("affectbench audit custom/micro --data own/sheet.csv",),
        outside=("weights=r3d18_K_200ep.pth",),
    ),
    "guides/named-models.md": Scene(
        FER2013 | {"photo.jpg": files.photo},
        shown={"happy =": "prompts.toml"},
        outside=("enet_b2_8", "zero-shot:google/siglip-base-patch16-224"),
    ),
    "guides/own-data.md": Scene(
        {
            "faces/index.csv": files.drawn_faces,
            "faces/people.csv": lines("subject,gender", "s01,f", "s02,m", "s03,f", "s04,m"),
            "clips/index.csv": files.labelled_videos,
        }
    ),
    "guides/own-model.md": Scene(
        TWO_RUNS
        | {
            "other": files.drawn_faces,
            "net.onnx": files.grey_graph,
            "net.py": files.module_with_weights,
        },
        shown={
            "import numpy": "my_model.py",
            'kind = "onnx"': "graph.toml",
            'kind = "torch"': "module.toml",
        },
        then=(f"{ON_FER2013} graph.toml", f"{ON_FER2013} module.toml"),
    ),
    "guides/predict.md": Scene(
        FER2013
        | {
            "my_model.toml": model_of(
                "facial-r1/fer2013 --model compact --data fer2013 --set epochs=1"
            ),
            "interview.mp4": files.video,
            "photos/a.jpg": files.photo,
        },
        instead={"VideoCapture(0)": 'VideoCapture("interview.mp4")'},
        outside=("camera:0",),
    ),
    "guides/studies.md": Scene(
        {"data/fer2013": look_alikes.kaggle_folders},
        shown={"# study.toml": "study.toml", 'executor = "slurm"': "cluster.toml"},
        instead={"epochs = 10": "epochs = 1", "seeds = [0, 1, 2]": "seeds = [0, 1]"},
    ),
    "guides/training.md": Scene(
        FER2013 | {"raf-db": cd_fer.raf_db, "photo.jpg": files.photo},
        then=(f"{ON_FER2013} compact-int8.toml",),
        outside=("hf:OWNER/EMOTION-MODEL", "timm:resnet18.a1_in1k", "hf:facebook/dinov2-small"),
    ),
    "guides/valence-arousal.md": Scene(
        {
            "s01/1.jpg": look_alikes.write_image,
            "s02/1.jpg": look_alikes.write_image,
            "rated.csv": lines("id,valence,arousal", "s01/1.jpg,0.5,0.1", "s02/1.jpg,0,0.4"),
        },
        shown={"path,subject": "ratings.csv", "class MyModel": "mine.py"},
        then=("affectbench run custom/valence-arousal --model mine.py:MyModel --data ratings.csv",),
    ),
    "guides/whole-people.md": Scene(
        FER2013
        | {
            "people/index.csv": files.labelled_videos,
            "walk.mp4": files.video,
            "gaits": files.few_gaits,
            "face": run_of(f"emersk/fer2013 --data fer2013 {ONE_STREAM}face"),
            "gait": run_of(f"emersk/ewalk --data gaits --classes {emersk.CODES} {ONE_STREAM}gait"),
        },
        shown={'kind = "joined"': "joined.toml"},
        then=("affectbench predict walk.mp4 --model joined.toml --explain --out joined",),
    ),
    "reproductions.md": Scene(
        outside=(
            *("micro/megc2019", "custom/emotion", "gimefive/raf-db", "cd-fer/raf-db"),
            *("custom/spotting", "runs/agra"),
        )
    ),
    "reference/api.md": Scene(FER2013),
    "reference/compact-fer2013.md": Scene(FER2013),
    "reference/formats.md": Scene(
        {
            "fer2013": files.two_test_faces,
            "s01/1.jpg": look_alikes.write_image,
            "s02/1.jpg": look_alikes.write_image,
        },
        shown={"id,prediction": "predictions.csv", "path,gold": "index.csv"},
        then=("affectbench run custom/emotion --data index.csv --model majority --by age",),
    ),
    "reference/streams.md": Scene({"walk.mp4": files.video}, names={"pixels": files.PERSON}),
}
