"""Training a model on a data set, and writing down what came of it."""
