import os

os.environ.setdefault("MPLBACKEND", "agg")


def pytest_collection_modifyitems(items):
    """PyMC compiles these for minutes, so they start first and the rest fill the other worker's time."""
    items.sort(key=lambda item: item.path.name != "test_nuts.py")
