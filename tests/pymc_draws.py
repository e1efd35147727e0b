"""Draws of a PyMC model's variables that need no compiler."""

import arviz as az
import numpy as np
import pymc as pm


def forward(model, count=6, seed=0):
    """Draws from the prior, dressed as a posterior. A latent cell has no prior, and is set to 1."""
    flat = [rv for rv in model.free_RVs if isinstance(rv.owner.op, (pm.Flat, pm.HalfFlat))]
    proper = [rv for rv in model.free_RVs if rv not in flat]
    drawn = pm.draw(proper, count, random_seed=seed, mode="FAST_COMPILE")
    values = {rv.name: own[None] for rv, own in zip(proper, drawn, strict=True)}
    values |= {rv.name: np.ones((1, count, *rv.type.shape)) for rv in flat}
    return az.from_dict({"posterior": values})
