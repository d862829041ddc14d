"""From a stored run to its result, and comparisons of results."""
