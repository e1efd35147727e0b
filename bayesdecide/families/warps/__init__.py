"""Families that give another family a changed view of the rows: other scales, fewer columns, indicators."""
