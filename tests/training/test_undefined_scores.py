"""A candidate without a score is the worst, whatever the metric's range."""

from dataclasses import replace

from PIL import Image

import affectbench
from affectbench.benchmarks.catalog import find_benchmark


def test_a_constant_answer_is_rated_below_a_negative_correlation(tmp_path):
    rated = []

    class Candidates:
        classes = ("valence", "arousal")

        def fit(self, train, validation, adapt, context):
            rated.append(context.score(lambda samples: [(0.0, 0.0)] * len(samples)))
            rated.append(context.score(self.predict))

        def predict(self, samples):
            return [(-sample.image.mean() / 255,) * 2 for sample in samples]

    rows = ["path,valence,arousal,split"]
    for n in range(18):
        Image.new("L", (8, 8), 14 * n).save(tmp_path / f"{n}.png")
        rating, split = round(n / 10 - 0.9, 1), ("train", "val", "test")[n % 3]
        rows.append(f"{n}.png,{rating},{rating},{split}")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    benchmark = replace(find_benchmark("custom/valence-arousal"), headline="pearson_valence")
    affectbench.run(benchmark, Candidates, tmp_path / "m.csv", tmp_path / "run", audit=False)
    assert rated[0] < rated[1] < 0
