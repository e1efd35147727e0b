"""The model behind `Gaussian`, `StudentT`, `Mixture`, `Categorical` and `Counts`.

A class is a mixture of components, and a component is a product of blocks of columns. Given the latent
variables (each row's component, its tail weight, its missing cells) every block is conjugate. So a posterior
is a set of *states*, each a conjugate posterior: one if nothing is latent, else those that Gibbs visits.
"""
