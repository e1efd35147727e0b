"""The Python blocks of each page run in order, as a reader would type them."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayesdecide as bd

ROOT = Path(__file__).parents[1]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in bd.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(bd, name) for name in bd.__all__)
