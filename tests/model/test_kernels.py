"""A cached kernel is never stale, no cache is needed, and compiling is announced."""

import ast
import os
import shutil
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


def warnings_of(toy, *flags, **variables):
    """The lines on standard error of a new process that calls the kernel with two types."""
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", *flags, "-c", f"{PROGRAM}; answer(2.5)"]
    run = subprocess.run(command, cwd=toy.parent, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stderr.splitlines()


def test_compiling_is_announced_in_one_line_and_loading_is_not(toy):
    (line,) = warnings_of(toy)
    assert "compiling" in line
    assert "later starts load" in line
    assert "NUMBA_CACHE_DIR" in line
    assert warnings_of(toy) == []


def test_the_announcement_says_why_nothing_can_be_kept(toy):
    blocked = toy / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))

    (line,) = warnings_of(toy, **nowhere)
    assert "every start will repeat this" in line
    assert str(blocked) in line
    assert "set NUMBA_CACHE_DIR" in line


def test_the_announcement_does_not_fail_a_program_that_forbids_warnings(toy):
    assert warnings_of(toy, "-W", "error::RuntimeWarning") == []


def test_a_programs_own_compiled_functions_are_not_announced():
    program = "import numba, postprior_model.kernels; numba.njit(lambda: 1)()"
    assert subprocess.check_output([sys.executable, "-c", program], stderr=subprocess.STDOUT) == b""


def test_editing_descriptions_of_settings_compiles_nothing_again(tmp_path):
    copy = tmp_path / LIBRARY.name
    shutil.copytree(LIBRARY, copy, ignore=shutil.ignore_patterns("__pycache__"))

    def cache_names():
        program = (
            "import postprior_model.warm_up; from postprior_model.kernels import KERNELS\n"
            "print(*(each.__qualname__ for each in KERNELS))"
        )
        return set(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split())

    def edit(name, old, new):
        source = (copy / name).read_text()
        assert old in source
        (copy / name).write_text(source.replace(old, new))

    before = cache_names()
    for name in ("settings.py", "tokens/options.py"):
        edit(name, 'description="', 'description="Edited. ')
    assert cache_names() == before

    edit("tokens/fields.py", "BODY = 0", "BODY = 0  # Edited.")
    assert cache_names() != before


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
