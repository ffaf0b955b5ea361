"""A cached kernel is never stale, and no cache is needed."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import postprior_model
from postprior_model.kernels.sources import files_of

LIBRARY = Path(postprior_model.__file__).parent
SOURCES = {
    "__init__.py": "",
    "scale.txt": "10",
    "scale.py": "SCALE = int(open('toy/scale.txt').read())",
    "inner.py": (
        "from postprior_model.kernels import step\nfrom toy.scale import SCALE\n"
        "@step\ndef scaled(x): return SCALE * x + 1"
    ),
    "outer.py": (
        "from postprior_model.kernels import kernel\nfrom toy import (\n    inner,\n)\n"
        "@kernel()\ndef answer(x): return inner.scaled(x)"
    ),
    "other.py": "",
}
PROGRAM = "from toy.outer import answer; print(answer(2), len(answer.stats.cache_hits))"


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / name).write_text(source)
    return tmp_path / "toy"


def answer(toy, **variables):
    """What the kernel gives in a new process, and whether it came from the cache."""
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", PROGRAM]
    value, hits = subprocess.check_output(command, cwd=toy.parent, env=environment).split()
    return int(value), int(hits) > 0


def test_a_kernel_is_compiled_again_exactly_when_its_sources_change(toy):
    assert answer(toy) == (21, False)

    (toy / "other.py").write_text("UNRELATED = 1")
    assert answer(toy) == (21, True)

    (toy / "inner.py").write_text(SOURCES["inner.py"].replace("+ 1", "+ 2"))
    assert answer(toy) == (22, False)

    (toy / "scale.txt").write_text("30")
    assert answer(toy) == (62, False)


def test_a_kernel_runs_where_no_cache_can_be_written(toy):
    # Files in the way stop even root from making the directories.
    blocked = toy / "__pycache__"
    blocked.touch()

    assert answer(toy, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (21, False)


def test_the_search_for_imports_finds_all_that_a_parser_does():
    for path in LIBRARY.rglob("*.py"):
        module = ".".join(path.relative_to(LIBRARY.parent).with_suffix("").parts)
        found = files_of(module.removesuffix(".__init__"))
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith(LIBRARY.name) for alias in node.names), path
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                if node.module.startswith(LIBRARY.name):
                    place = LIBRARY.parent.joinpath(*node.module.split("."))
                    assert {place.with_suffix(".py"), place / "__init__.py"} & found, path


def test_the_tokenizer_depends_on_its_alphabet_and_not_on_the_calibration():
    found = files_of("postprior_model.tokens.mail_1")

    assert LIBRARY / "tokens/alphabet.txt" in found
    assert not any("calibration" in path.parts for path in found)


def test_no_kernel_is_declared_in_another_way():
    users = {path.name for path in LIBRARY.rglob("*.py") if "njit" in path.read_text()}

    assert users == {"__init__.py"}
