"""Readers that turn a user's copy of a data set into records."""
