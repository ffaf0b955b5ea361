"""The README and the walk-throughs run as written, and the docs agree with the code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, Server, environment, program

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "load_tests/README.md", *MANUAL]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.M)


def run(*command, **variables):
    done = subprocess.run(
        command, cwd=ROOT, env=environment() | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_session(session, url, **variables):
    """Each command prints what is shown below it, where `...` stands for anything."""
    steps = [step.partition("\n")[::2] for step in re.split(r"^\$ ", session, flags=re.M)[1:]]
    script = "set -e\n" + "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    script = script.replace("http://127.0.0.1:8025", url)
    script = script.replace(".venv/bin", str(Path(sys.executable).parent))
    outputs = run("bash", "-c", script, **variables).split("\0")[:-1]
    for (command, shown), printed in zip(steps, outputs, strict=True):
        pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
        assert re.fullmatch(pattern, " ".join(printed.split())), (command, printed)


def check_program(interpreter, code, **variables):
    """Each line that prints gives what its comment says."""
    said = re.findall(r"^(?:print|console\.log)\(.* (?:#|//) (.*)", code, re.M)
    assert said
    assert run(*interpreter, code, **variables).splitlines() == said


@pytest.mark.system
@pytest.mark.parametrize("page", ["README.md", "docs/tutorials/application.md"])
def test_a_page_runs_as_written_against_a_new_service(page, tmp_path):
    interpreters = {
        "python": [sys.executable, "-c"],
        "js": [program("node"), "--input-type=module", "--eval"],
    }
    examples = [block for block in blocks(page) if block[0] in ("console", *interpreters)]
    assert examples
    with Server(tmp_path, tmp_path / "store") as server:
        variables = {}
        for language, text in examples:
            if language == "console":
                check_session(text, server.url, **variables)
            else:
                check_program(interpreters[language], text, **variables)
            # What the first session has set in the reader's terminal.
            path = f"{Path(sys.executable).parent}:{environment()['PATH']}"
            variables = {"POSTPRIOR_URL": server.url, "PATH": path}


def test_the_python_walk_through_prints_what_it_says():
    code = "".join(text for _, text in blocks("docs/tutorials/python.md"))
    check_program([sys.executable, "-c"], code)


def test_the_mail_hosts_walk_through_is_the_script_that_a_journey_runs():
    script = (ROOT / "tests/journey/walk-through.sh").read_text()

    assert ("sh", script) in blocks("docs/tutorials/mail-host.md")


def test_the_settings_reference_is_up_to_date():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/settings_reference.py"])

    assert generated == (ROOT / "docs/reference/settings.md").read_bytes(), "run `make docs`"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page for page in MANUAL if f"({page.relative_to(ROOT)})" not in readme] == []
