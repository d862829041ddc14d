"""From decoded pixels to a model's input."""
