import json
import shlex

import pytest

from postprior.cli.main import main
from tests.support.labelled_texts import labelled_texts, write_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "mail.tsv", labelled_texts(300))


def test_the_last_line_applies_the_choice_to_a_trained_model(capsys, tmp_path, table):
    def run(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    store = "--store", str(tmp_path / "model.db")
    flags = "--false-positives", "5%", "--unsure", "0.1", "--min-df", "2", "--no-passages"
    run("train", table, *store)
    chosen = json.loads(run("tune", table, *flags, "--json"))["settings"]

    program, *command = shlex.split(run("tune", table, *flags).splitlines()[-1])
    run(*command, *store)

    assert program == "postprior"
    in_force = json.loads(run("settings", "show", "--json", *store))
    assert {name: in_force[name] for name in chosen} == chosen


def test_it_says_which_prior_it_assumes_and_that_the_ham_is_too_few(capsys, table):
    assert main(["tune", table, "--prior", "2%", "--model", "complement"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "assume a prior of 2% spam" in printed
    assert "`postprior prior set 0.02`" in printed
    assert "too few to show a false-positive rate of 0.1%: that takes 2,995" in printed
    assert "--model complement" in printed
    assert "multinomial" not in printed


@pytest.mark.parametrize("budget", ["0", "1", "100%", "nan", "few"])
def test_a_budget_that_is_no_share_is_refused(capsys, table, budget):
    with pytest.raises(SystemExit):
        main(["tune", table, "--false-positives", budget])
    assert "no share between 0 and 1" in capsys.readouterr().err
