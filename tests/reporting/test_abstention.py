from report_runs import page, scored


def test_the_report_has_the_accuracy_of_the_samples_above_each_confidence(tmp_path):
    anger = [0.55, 0.35, 0.75, 0.85, 0.15, 0.97, 0.92, None]
    rows = [
        {"id": n, "gold": "anger", "p_anger": p, "p_fear": p and 1 - p} for n, p in enumerate(anger)
    ]
    rows = [row | {"failure": None if row["p_anger"] else "no_face"} for row in rows]
    rows += [{"id": n, "gold": "fear", "p_anger": 0.04, "p_fear": 0.96} for n in (8, 9)]
    found = page([scored(tmp_path / "run", "mine", rows)], tmp_path / "a.md").rows
    table = found[found.index(["Least confidence", "Answered", "Accuracy"]) :]
    figures = {row[0]: row[1:] for row in table[1:10]}
    assert figures["0"] == ["90.0", "77.8"]
    assert figures["0.6"] == ["80.0", "75.0"]
    assert figures["0.9"] == ["40.0", "100.0"]
    assert "0.99" not in figures
