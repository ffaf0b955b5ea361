"""`audit`, and the advice of `train` to run it."""

import json

import pytest

from postprior.cli.main import main
from tests.support.labelled_texts import write_table
from tests.support.processes import Server
from tests.support.samples import rows, text
from tests.support.sources import write

RIGHT = [(row["label"], row["text"]) for row in rows(100, 100, clarity=0.8)]
SPAM_AS_HAM = [("ham", text("spam", 5000 + number, 0.9)) for number in range(6)]


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in words else out + err

    return run


def test_from_the_advice_to_the_undo_on_a_store(run, tmp_path):
    table = write_table(tmp_path / "texts.tsv", SPAM_AS_HAM + RIGHT)
    store = "--store", tmp_path / "model"
    assert "`postprior audit`" in run("train", table, *store, "--source", "first")
    noisy = run("status", *store, "--json")["checksum"]

    listed = run("audit", *store)
    assert "contradicts 6 of 206 lessons" in listed
    assert listed.count("first") == 6
    run("audit", tmp_path / "missing.tsv", "--forget", *store, status=2)
    assert run("status", *store, "--json")["checksum"] == noisy

    found = run("audit", table, "--forget", *store, "--json")
    places = sorted(place for each in found["suspects"] for place in each["places"])
    assert places == [f"{table}:{line}" for line in range(1, 7)]
    again = run("train", table, *store)
    assert "6 overruled" in again
    assert "postprior audit" not in again

    run("batches", "undo", found["batch"], *store)
    assert run("status", *store, "--json")["checksum"] == noisy


def test_a_running_service_is_audited_and_the_files_in_the_mailboxes_are_named(run, tmp_path):
    root = tmp_path / "mail"
    for number, (label, body) in enumerate(SPAM_AS_HAM + RIGHT):
        folder = "example.org/alice/" + ".Junk/" * (label == "spam")
        write(root / f"{folder}cur/{number}:2,S", f"From: a@example.com\n\n{body}\n")

    with Server(tmp_path, tmp_path / "model", "--admin-token", "secret") as server:
        target = "--url", server.url, "--token", "secret"
        run("train", "--mailboxes", root, *target)
        said = run("audit", "--mailboxes", root, "--forget", *target)
        left = run("status", *target, "--json")["messages"]

    named = [line.split("example.org/")[1] for line in said.splitlines() if str(root) in line]
    assert sorted(named) == [f"alice/cur/{number}:2,S" for number in range(6)]
    assert "Forgot 6. `postprior batches undo audit-" in said
    assert left == {"spam": 100, "ham": 100}


def test_right_labels_bring_no_advice_and_no_batch(run, tmp_path):
    store = "--store", tmp_path / "model"
    assert "postprior audit" not in run("train", write_table(tmp_path / "a.tsv", RIGHT), *store)

    assert "contradicts 0 of 200" in run("audit", "--forget", *store)
    assert len(run("batches", "list", *store, "--json")["batches"]) == 1


def test_a_store_without_a_model_is_not_created(run, tmp_path):
    assert "needs 20 lessons of each label" in run("audit", "--forget", "--store", tmp_path / "no")
    assert not (tmp_path / "no").exists()
