"""Architectures, and loading their weights."""
