"""Other releases of Postprior, to run beside this one: the first, and a made-up later one."""

import fcntl
import re
import shutil
import subprocess
import sys
from functools import cache

from tests.support.processes import ROOT

RELEASE = "fb8e38432250039c3faa3a12ee5871e3139d24c8"

_LAUNCHER = """#!{python}
import sys
sys.path[:0] = {paths!r}
if __name__ == "__main__":
    from postprior.cli.main import main
    sys.exit(main())
"""


def _write_launcher(path, *source_folders):
    paths = [str(folder) for folder in source_folders]
    path.write_text(_LAUNCHER.format(python=sys.executable, paths=paths))
    path.chmod(0o755)
    return str(path)


@cache
def release_folder():
    """The first release's source, from git history. It is kept, and so are its compiled kernels."""
    folder = ROOT / ".tools" / f"release-{RELEASE[:7]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "unpacked").open("a") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if not (folder / "unpacked").read_text():
            command = ["git", "-C", ROOT, "archive", RELEASE, "model", "service"]
            done = subprocess.run(command, capture_output=True)
            assert done.returncode == 0, "the tests need git's history: `git fetch --unshallow`"
            subprocess.run(["tar", "-xf", "-", "-C", folder], input=done.stdout, check=True)
            marker.write(RELEASE)
    return folder


@cache
def released_postprior():
    """The path of the first release's `postprior` command."""
    folder = release_folder()
    return _write_launcher(folder / "postprior", folder / "model", folder / "service")


def later_postprior(folder, additions):
    """The `postprior` command of a copy of today's service, with lines added to its source.

    Each addition is a file, a pattern, and the text to put after the pattern's first match.
    """
    package = folder / "service/postprior"
    shutil.copytree(ROOT / "service/postprior", package)
    for name, pattern, text in additions:
        source = (package / name).read_text()
        end = re.search(pattern, source).end()
        (package / name).write_text(source[:end] + text + source[end:])
    return _write_launcher(folder / "postprior", package.parent)
