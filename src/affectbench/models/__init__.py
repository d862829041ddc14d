"""Adapters for users' models, and the built-in reference models."""
