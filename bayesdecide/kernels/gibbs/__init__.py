"""The Gibbs sampler of the component families: a module for each kind of column, and `sweep` to compose them.

Class k owns the components k·C to k·C + C − 1. Each kind has a `Chain`, its data and scratch space, and `States`,
whose first axis is the kept state. A sweep writes straight into the state that it may become.
"""
