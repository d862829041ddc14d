"""Copies, overlap and broken files in a data set."""
