"""The built-in answer kinds. Nothing imports them: they are found through entry points."""
