"""The families that users name, each written to the interfaces in `core`."""
