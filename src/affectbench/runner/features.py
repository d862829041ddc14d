"""`--features`: the embedding of each test sample, kept beside its job's predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from affectbench.core.errors import ModelError
from affectbench.core.progress import progress
from affectbench.core.samples import Sample
from affectbench.runner.plan import Plan, PredictJob
from affectbench.runner.predicting import predictor_for
from affectbench.store.journal import Prediction


class _Embedder:
    """Stands in for the model and for its reader, so that the predict loop serves here too."""

    def __init__(self, plan: Plan, model: Any) -> None:
        self._name, self._model = plan.model.name, model
        self._by_frame = plan.averages_frames and plan.model.info.inputs is not None

    def _rows(self, samples: Sequence[Sample]) -> Any:
        found = self._model.embed_samples(samples)
        found = found.detach().float().cpu().numpy() if hasattr(found, "detach") else found
        rows = np.array(found, np.float32)
        if rows.ndim != 2 or len(rows) != len(samples):
            raise ModelError(
                f"{self._name}'s embed_samples must give a row of numbers per sample, and gave the "
                f"shape {rows.shape} for {len(samples)}."
            )
        return rows

    def predict(self, samples: Sequence[Sample]) -> Any:
        if self._by_frame:
            return [self._rows(sample.frames()).mean(axis=0) for sample in samples]
        return self._rows(samples)

    def read(self, rows: Any, ids: Sequence[str]) -> list[Prediction]:
        return [Prediction({"features": {"value": row}}) for row in rows]


def features_of(plan: Plan, model: Any, job: PredictJob) -> pl.DataFrame:
    """A sample without a usable input has no row."""
    embedder: Any = _Embedder(plan, model)
    predictor = predictor_for(plan, model, job.seed)
    info = replace(predictor.info, explains=False, thread_safe=False)
    rows: dict[str, Any] = {}
    with progress("Features", len(job.records)) as advance:
        embedding = replace(predictor, model=embedder, reader=embedder, info=info)
        for answered in embedding.predict(job.records):
            rows |= {i: one.answers["features"]["value"] for i, one in answered if not one.failure}
            advance(len(answered))
    ids = pl.Series(sorted(rows), dtype=pl.String)
    frame = pl.DataFrame({"id": ids, "features": np.array([rows[name] for name in ids])})
    return frame.with_columns(fold=pl.lit(job.fold), seed=pl.lit(job.seed))
