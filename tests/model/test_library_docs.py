"""The Python examples of the library's pages run, and print what their comments say."""

import re
from pathlib import Path

import pytest

from postprior_model import Settings, TokenizerOptions

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["library.md", "models.md"])
def test_the_examples_print_what_they_say(page, capsys):
    text = (DOCS / page).read_text(encoding="utf-8")
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert "Classifier(" in program
    exec(program, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", program)


def test_every_setting_is_documented_with_its_default():
    lines = (DOCS / "models.md").read_text(encoding="utf-8").splitlines()
    for name, field in {**Settings.model_fields, **TokenizerOptions.model_fields}.items():
        row = next(line.split("|") for line in lines if re.match(rf"\|[^|]*`{name}`", line))
        assert not field.default or str(field.default) in row[2], name
