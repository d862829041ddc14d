"""Stemmed ROUGE-L against rouge-score, on 411 pairs of real descriptions.

    python timings/rouge_speed.py [FOLDER]

FOLDER is the real test data, by default $AFFECTBENCH_TEST_DATA. Every round starts without any
stem cached. Imports are timed on neither side.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
from machine import best_of, processor_name
from rouge_score.rouge_scorer import RougeScorer

from affectbench.kinds.text.rouge import rouge_l

ROUNDS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", default=os.environ.get("AFFECTBENCH_TEST_DATA"))
    folder = parser.parse_args().folder
    if not folder:
        parser.error("give the folder of real test data, or set AFFECTBENCH_TEST_DATA")
    large, small = (
        pl.read_csv(Path(folder, "answers", f"qwen2.5-vl-{size}_dev_1.csv"))
        for size in ("32B", "7B")
    )
    pairs = large.join(small, "video_name")
    references, answers = pairs["text"].to_list(), pairs["text_right"].to_list()
    scores = {}

    def ours():
        scores["ours"] = rouge_l(references, answers, "stemmed")

    def theirs():
        scorer = RougeScorer(["rougeL"], use_stemmer=True)
        scores["theirs"] = [
            row["rougeL"].fmeasure for row in map(scorer.score, references, answers)
        ]

    fast, slow = best_of(ROUNDS, ours), best_of(ROUNDS, theirs)
    if not np.allclose(scores["ours"], scores["theirs"], rtol=0, atol=1e-12):
        sys.exit("The two sides disagree.")
    print(processor_name())
    print(
        f"{len(pairs)} pairs, best of {ROUNDS}: affectbench {fast:.3f} s, rouge-score {slow:.2f} s"
    )
    print(f"{slow / fast:.1f} times as fast")


if __name__ == "__main__":
    main()
