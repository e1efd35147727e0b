"""The checks that `diagnose` runs. Each takes the evidence and gives a record."""
