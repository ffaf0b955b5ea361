"""Debian 12 has Python 3.11.2, in which `(?:ab)*+` also takes a lone `a` (CPython gh-106052).

`(?>ab)*+` means the same, and is right in every version.
"""

import importlib
import pkgutil
import re
from re import _constants, _parser

import pytest

import postprior
import postprior_model


def patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, tuple | list):
        for each in value:
            yield from patterns_in(each)


def is_misread(node):
    """Whether a parsed pattern repeats a group possessively, and the group is not atomic."""
    if not isinstance(node, tuple | list | _parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is _constants.POSSESSIVE_REPEAT:
        repeated = node[1][2]
        is_atomic = len(repeated) == 1 and repeated[0][0] is _constants.ATOMIC_GROUP
        if not is_atomic and repeated.getwidth() != (1, 1):
            return True
    return any(map(is_misread, node))


@pytest.mark.parametrize(
    ("pattern", "misread"), [("x|(y(?:ab)*+)", True), ("(?>ab)*+", False), ("[ab]++", False)]
)
def test_the_check_tells_the_two_apart(pattern, misread):
    assert is_misread(_parser.parse(pattern)) == misread


@pytest.mark.parametrize("package", [postprior, postprior_model])
def test_every_group_that_is_repeated_possessively_is_atomic(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    modules = [importlib.import_module(each.name) for each in found]
    patterns = list(patterns_in([list(vars(module).values()) for module in modules]))

    assert len(patterns) > 20
    assert [x for x in patterns if is_misread(_parser.parse(x.pattern, x.flags))] == []
