from pathlib import Path
from typing import Annotated

from typer import Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json
from affectbench.core.options import ModelOptions


def run(
    benchmark: flags.Benchmark,
    model: Annotated[
        str, Option(help="A built-in name, FILE.toml, FILE.py:Class, timm:NAME or hf:NAME.")
    ],
    data: flags.Data = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    limit: flags.Limit = None,
    set_: flags.Set = None,
    train: Annotated[
        bool | None, Option(help="Whether to train first. Default: if the model is untrained.")
    ] = None,
    seeds: Annotated[str, Option(help="Repeat training with each seed, as in 0,1,2.")] = "0",
    select: Annotated[
        str | None,
        Option(metavar="RULE", help="Which epoch counts: validation (default), last or oracle."),
    ] = None,
    batch_size: Annotated[int | None, Option(help="Samples per call of predict.")] = None,
    workers: Annotated[int | None, Option(help="Threads that load and predict.")] = None,
    audit: Annotated[bool, Option(help="Look for test images that copy training images.")] = True,
    extra_classes: flags.ExtraClasses = None,
    absent_classes: flags.AbsentClasses = None,
    aggregation: flags.Aggregation = None,
    unit: flags.Unit = None,
    by: flags.By = None,
    column: flags.Column = None,
    classes: flags.Classes = None,
    metadata: flags.Metadata = None,
    split: flags.Split = None,
    folds: flags.Folds = None,
    test_share: flags.TestShare = None,
    split_seed: flags.SplitSeed = 0,
    detect: flags.Detect = None,
    json: flags.Json = False,
) -> str:
    """Evaluate a model on a benchmark or suite. Run it again to resume.

    \b
    Example:
      affectbench run facial-r1/fer2013 --model my_model.toml --data fer2013 --out runs/mine
    """
    from affectbench.api import running
    from affectbench.cli.results import describe_result

    result = running.run(
        benchmark,
        model,
        flags.data_paths(data),
        out,
        limit=limit,
        audit=audit,
        data_options=flags.data_options(locals()),
        model_options=ModelOptions(
            flags.settings(set_), train, flags.seeds(seeds), select, batch_size, workers
        ),
        scoring=flags.scoring_options(locals()),
    )
    return as_json(result.to_json()) if json else describe_result(result)
