"""The `predict` verb: detect, track and draw."""
