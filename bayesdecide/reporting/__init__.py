"""Plots and the HTML report. No statistics are computed here."""
