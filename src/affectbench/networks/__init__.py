"""Architectures. Each maps a normalised image batch to logits."""
