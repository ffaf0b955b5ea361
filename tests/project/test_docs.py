"""The README's session runs as written, and the docs agree with the code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Server, environment

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "load_tests/README.md"]


def test_the_readme_session_runs_as_written(tmp_path):
    session = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    steps = [step.partition("\n")[::2] for step in re.split(r"^\$ ", session, flags=re.M)[1:]]

    with Server(tmp_path, tmp_path / "store") as server:
        script = "set -e\n" + "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
        script = script.replace("http://127.0.0.1:8025", server.url)
        script = script.replace(".venv/bin", str(Path(sys.executable).parent))
        done = subprocess.run(
            ["bash", "-c", script], cwd=ROOT, env=environment(), capture_output=True, text=True
        )

    assert done.returncode == 0, done.stderr
    for (command, shown), printed in zip(steps, done.stdout.split("\0")[:-1], strict=True):
        pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
        assert re.fullmatch(pattern, " ".join(printed.split())), (command, printed)


def test_the_settings_reference_is_up_to_date():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/settings_reference.py"])

    assert generated == (ROOT / "docs/settings.md").read_bytes(), "run `make docs`"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []
