"""One Gibbs sampler for every component family: one module for each kind of column, and `sweep` to join them.

Rows are sorted by class, and class k owns the components k·C to k·C + C − 1. Each part has a `Chain`, its
data and scratch space, and `States`, whose first axis is the kept state. A part that the model lacks has
zero columns. A sweep writes straight into the state that it may become.
"""
