"""Several models, whose class probabilities are mixed with weights that cross-validation sets."""
