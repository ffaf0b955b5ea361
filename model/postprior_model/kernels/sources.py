"""Which sources a module's compiled code can depend on: its own, and all that it imports."""

import re
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path

_IMPORT = re.compile(rb"^from (\w[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_NAME = re.compile(rb"\w+")


@cache
def digest_of(*modules: str) -> str:
    """Changes with any file that `files_of` names, but not with the directory of the install."""
    contents = sorted(sha256(_read(path)).digest() for each in modules for path in files_of(each))
    return sha256(b"".join(contents)).hexdigest()[:16]


def files_of(module: str) -> set[Path]:
    """The files of `module` and of what it imports from its own package, directly or not."""
    package = module.partition(".")[0]
    root = Path(next(iter(sys.modules[package].__path__))).parent
    found: set[Path] = set()
    waiting = [module]
    while waiting:
        for path in _own_files(root, waiting.pop()) - found:
            found.add(path)
            waiting += _imports(path, package)
    return found


@cache
def _own_files(root: Path, name: str) -> frozenset[Path]:
    """A module's source and the data named after it, as `alphabet.txt` is. Empty if no module."""
    place = root.joinpath(*name.split("."))
    if place.is_dir():
        return frozenset([place / "__init__.py"])
    return frozenset(filter(Path.is_file, (place.with_suffix(".py"), place.with_suffix(".txt"))))


@cache
def _imports(path: Path, package: str) -> list[str]:
    """Parsing the sources would add a tenth of a second to every start, so they are searched."""
    names = []
    for origin, members in _IMPORT.findall(_read(path)):
        if (module := origin.decode()).partition(".")[0] == package:
            names += [module, *(f"{module}.{m.decode()}" for m in _NAME.findall(members))]
    return names


_read = cache(Path.read_bytes)
