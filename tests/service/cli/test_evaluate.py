import json

import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

from postprior.cli.main import main
from postprior_model import Classifier, Settings, TokenizerOptions
from postprior_model.evaluation import replay
from tests.support.browser import launch_chromium
from tests.support.labelled_texts import labelled_texts, rows_of, write_table

TEXTS = [*labelled_texts(200), labelled_texts(200)[0]]


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "mail.tsv", TEXTS)


def evaluate(capsys, *arguments, status=0):
    assert main(["evaluate", *map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def scores_in(path):
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    return [(label, float(log_odds)) for label, log_odds in lines]


@pytest.mark.parametrize(
    "chosen", [{}, {"model": "bernoulli"}, {"model": "complement", "weighting": "tfidf"}], ids=str
)
def test_scores_are_every_rows_exact_log_odds_under_an_even_prior(capsys, tmp_path, table, chosen):
    classifier, expected = Classifier(Settings(**chosen)), []
    for label, text in TEXTS:
        expected.append((label, classifier.score(text, prior=0.5).log_odds))
        classifier.learn(text, label)
    flags = [f"--{name}={value}" for name, value in chosen.items()]

    result = evaluate(capsys, table, "--scores", tmp_path / "s", "--skip=50", "--prior=2%", *flags)

    assert scores_in(tmp_path / "s") == expected
    labels, log_odds = zip(*expected[50:], strict=True)
    auc = roc_auc_score([label == "spam" for label in labels], log_odds)
    assert result["figures"]["one_minus_roca"]["value"] == pytest.approx(1 - auc)
    assert result["counted"] == {"spam": labels.count("spam"), "ham": labels.count("ham")}


@pytest.mark.parametrize(
    "flags", ["--shuffle", "--folds 5", "--delay 20", "--feedback corrections --initial 80"]
)
def test_each_method_is_repeatable_and_keeps_the_rows_in_order(capsys, tmp_path, table, flags):
    result = evaluate(capsys, table, *flags.split(), "--scores", tmp_path / "s")
    assert [label for label, _ in scores_in(tmp_path / "s")] == [label for label, _ in TEXTS]
    assert result == evaluate(capsys, table, *flags.split())
    assert result["figures"] != evaluate(capsys, table)["figures"]


def test_mail_sorted_by_label_is_warned_of(capsys, tmp_path, table):
    def warned(*arguments):
        return any("sorted by label" in text for text in evaluate(capsys, *arguments)["warnings"])

    by_label = write_table(tmp_path / "sorted.tsv", sorted(TEXTS))
    assert warned(by_label)
    assert not warned(by_label, "--shuffle")
    assert not warned(table)


def test_counting_the_verdicts_of_a_new_filter_is_warned_of(capsys, table):
    assert "are all unsure" in evaluate(capsys, table)["warnings"][0]
    assert "are all unsure" not in str(evaluate(capsys, table, "--skip", 100)["warnings"])


def test_a_skipped_row_is_named_and_shows_in_the_status(capsys, tmp_path):
    path = write_table(tmp_path / "mail.tsv", [*TEXTS, ("maybe", "what")])
    assert main(["evaluate", path]) == 1
    printed = capsys.readouterr()
    assert f"{path}:202: the label" in printed.err
    assert "(1-ROCA)%" in printed.out


def test_a_files_name_cannot_act_on_the_terminal(capsys, tmp_path):
    path = write_table(tmp_path / "\x1b[2J.tsv", [*TEXTS, ("maybe", "what")])
    assert main(["evaluate", path]) == 1
    assert "/\\x1b[2J.tsv:202" in capsys.readouterr().err


def test_the_trusted_host_may_come_from_its_variable(capsys, tmp_path, monkeypatch):
    path = tmp_path / "mail.jsonl"
    mail = "Authentication-Results: mx; spf={}\nSubject: {}\n\nHello\n"
    cases = enumerate([("spam", "fail"), ("ham", "pass")] * 10)
    lines = [{"label": label, "raw": mail.format(spf, n)} for n, (label, spf) in cases]
    path.write_text("\n".join(map(json.dumps, lines)))
    unread, flagged = evaluate(capsys, path), evaluate(capsys, path, "--authserv-id", "mx")

    monkeypatch.setenv("POSTPRIOR_AUTHSERV_ID", "mx")

    assert evaluate(capsys, path) == flagged != unread


def test_scores_are_written_even_for_one_label(tmp_path):
    path = write_table(tmp_path / "mail.tsv", [("ham", "one"), ("ham", "two")])
    assert main(["evaluate", path, "--scores", str(tmp_path / "s")]) == 0
    assert len(scores_in(tmp_path / "s")) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--folds 5 --delay 3", "--folds has no order"),
        ("--initial 3", "--feedback corrections"),
        ("--skip 999", "leaves none"),
        ("--scores {}", "would overwrite"),
        ("--scores -", "--scores needs a file's name"),
        ("--report -", "--report needs a file's name"),
        ("--report {}.d/report.html", "cannot write"),
        ("--model bernoulli --weighting tfidf", "takes no weighting"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(capsys, table, flags, cause):
    assert main(["evaluate", table, *(word.format(table) for word in flags.split())]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.system
@pytest.mark.parametrize("flags", [["--shuffle", "--skip", "1"], ["--folds", "5"]], ids=str)
def test_the_report_loads_nothing_and_shows_mail_only_as_text(capsys, tmp_path, flags):
    markup = "</td><script>document.title='ran'</script><img src=x.png>"
    spammy = " ".join([text for label, text in TEXTS if label == "spam"][:12])
    path = write_table(tmp_path / "<b>.tsv", [*labelled_texts(600), ("ham", f"{markup} {spammy}")])
    report = tmp_path / "report.html"
    result = evaluate(capsys, path, "--report", report, "--min-messages=1", *flags)

    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        page = browser.new_page(viewport={"width": 375, "height": 700})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())

        assert requests == [report.as_uri()]
        assert page.locator("script, img, a").count() == 0
        assert page.get_by_role("img").count() == 3
        mistake = page.locator("tr", has_text=f"{path}:601").inner_text()
        assert markup in mistake
        shown = float(page.locator(".headlines strong").first.inner_text())
        assert shown == pytest.approx(100 * result["figures"]["one_minus_roca"]["value"], rel=0.01)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_few_reports_wrong_labels_and_self_learning_reach_the_replay(capsys, tmp_path, table):
    flags = ["--feedback=corrections", "--initial=80", "--seed=3", "--scores", tmp_path / "s"]
    unattended = ["--report-rate=30%", "--wrong-labels=0.05", "--self-learn"]
    given = {"corrections_from": 80, "report_rate": 0.3, "wrong_labels": 0.05, "seed": 3}
    expected = replay(rows_of(TEXTS), Settings(), TokenizerOptions(), self_learn=True, **given)

    result = evaluate(capsys, table, *flags, *unattended)

    assert scores_in(tmp_path / "s") == [
        (label, ratio) for (label, _), ratio in zip(TEXTS, expected.log_ratio, strict=True)
    ]
    assert "30% of mistakes reported, with self-learning, 5% of labels wrong" in result["method"]


@pytest.mark.parametrize("flag", ["--self-learn", "--report-rate=0"])
def test_flags_for_corrections_are_refused_without_them(capsys, table, flag):
    assert main(["evaluate", str(table), flag]) == 2
    assert "goes with --feedback corrections" in capsys.readouterr().err
