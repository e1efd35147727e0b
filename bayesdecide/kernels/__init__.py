"""Compiled loops: plain arrays in and out, no models and no labels."""
