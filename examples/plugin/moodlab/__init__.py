"""A made-up data set with its benchmark, a metric, a model and an adaptation method."""
