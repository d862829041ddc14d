"""Unsupervised domain adaptation: a feed, two base stages, and a file per method."""
