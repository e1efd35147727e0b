"""One file for each kind of column. Its part of the Gibbs sweep has the same name in `kernels/gibbs`."""
