from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from affectbench.cli import flags
from affectbench.cli.exits import as_json


def score(
    benchmark: flags.Benchmark,
    predictions: Annotated[Path, Argument(help="A predictions file or a run folder.")],
    data: flags.Data = None,
    out: Annotated[Path | None, Option(help="Keep the result as a run folder.")] = None,
    name: Annotated[str | None, Option(help="The model's name. Default: the file's.")] = None,
    partial: Annotated[
        bool, Option("--partial", help="Score what is there if predictions are missing.")
    ] = False,
    extra_classes: flags.ExtraClasses = None,
    absent_classes: flags.AbsentClasses = None,
    aggregation: flags.Aggregation = None,
    unit: flags.Unit = None,
    parser: flags.Parser = None,
    rouge: flags.Rouge = None,
    threshold: flags.Threshold = None,
    ap: flags.Ap = None,
    judge: flags.Judge = None,
    judge_base_url: flags.JudgeBaseUrl = None,
    judge_scale: flags.JudgeScale = "0-10",
    judge_repeats: flags.JudgeRepeats = 1,
    judge_workers: flags.JudgeWorkers = None,
    by: flags.By = None,
    column: flags.Column = None,
    classes: flags.Classes = None,
    metadata: flags.Metadata = None,
    split: flags.Split = None,
    folds: flags.Folds = None,
    test_share: flags.TestShare = None,
    split_seed: flags.SplitSeed = 0,
    detect: flags.Detect = None,
    sampling: flags.Sampling = None,
    fold_file: flags.FoldFile = None,
    image_root: flags.ImageRoot = None,
    sheet: flags.Sheet = None,
    json: flags.Json = False,
) -> str:
    """Score a predictions file, or a run again, without the model.

    \b
    Example:
      affectbench score facial-r1/fer2013 predictions.csv --data fer2013
    """
    from affectbench.api import scoring
    from affectbench.cli.results import describe_result

    result = scoring.score(
        benchmark,
        predictions,
        flags.data_paths(data),
        out,
        name=name,
        data_options=flags.data_options(locals()),
        scoring=flags.scoring_options(locals()),
        judge=flags.judge_options(locals()),
    )
    return as_json(result.to_json()) if json else describe_result(result)
