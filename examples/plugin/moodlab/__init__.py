"""A made-up data set with its benchmark, a metric, a model, a method and an answer kind."""
