"""Densities of many components at once: how every prediction of a component family is worked out."""
