"""The one runner: fit jobs, predict jobs and resuming."""
