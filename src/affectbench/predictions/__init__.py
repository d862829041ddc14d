"""From a file of predictions that were made elsewhere to the answers of a run."""
