"""A language model as the scorer of texts."""
