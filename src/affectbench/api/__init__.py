"""The verbs as typed functions."""
