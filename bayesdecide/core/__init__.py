"""The interfaces that every family is written to, and what follows from them for all families alike."""
