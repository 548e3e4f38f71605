"""The manual's Python examples and files for the estimator commands work as printed."""

import re
from pathlib import Path

import pytest

import symmdl

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["docs/families.md", "docs/estimates.md", "docs/claims.md"])
def test_python_examples(page):
    examples = blocks(page, "python")
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", ["README.md", "docs/families.md"])
def test_family_files(page, tmp_path):
    (tmp_path / "mine.toml").write_text(blocks(page, "toml")[0])
    assert symmdl.verify(family=tmp_path / "mine.toml").passed


def test_the_claim_file(tmp_path):
    (tmp_path / "claims.toml").write_text(blocks("docs/claims.md", "toml")[0])
    assert symmdl.verify(tmp_path / "claims.toml").passed
