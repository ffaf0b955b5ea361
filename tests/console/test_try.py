from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.support.samples import text

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script><u>under</u>'


def verdict(page):
    return page.get_by_role("region", name="Verdict").locator("strong")


def paste(page, message):
    page.get_by_role("textbox", name="The message").fill(message)


def numbers(cells):
    return [Decimal(cell.replace("−", "-")) for cell in cells.all_inner_texts()]


def drop(page, *contents):
    files = page.evaluate_handle(
        """(contents) => {
            const transfer = new DataTransfer();
            for (const bytes of contents)
                transfer.items.add(new File([new Uint8Array(bytes)], "<u>dropped</u>.eml"));
            return transfer;
        }""",
        [list(content) for content in contents],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_the_parts_shown_add_up_to_the_services_score(visit, server, label):
    message = text(label, 5000, clarity=0.7)
    score = server.http.post("/v1/score?explain=true", json={"text": message}).json()
    traffic = server.metric("postprior_verdicts_total")

    page = visit(server, "/#try")
    paste(page, message)

    expect(verdict(page)).to_have_text(score["verdict"].capitalize())
    *parts, total = numbers(page.locator(".parts .number"))
    assert len(parts) > 2
    assert sum(parts) == total
    assert float(total) == pytest.approx(score["log_odds"], abs=0.0051)
    page.get_by_role("button", name="Show more").click()
    shown = page.locator(".token:visible").all_inner_texts()
    assert sorted(shown) == sorted(token["token"] for token in score["explanation"]["tokens"])
    assert min(numbers(page.get_by_label("Tokens for spam").locator(".number")), default=0) >= 0
    assert max(numbers(page.get_by_label("Tokens for ham").locator(".number")), default=0) <= 0
    assert server.metric("postprior_verdicts_total") == traffic


def test_the_verdict_follows_a_supposed_prior_and_the_real_one_stays(visit, server):
    page = visit(server, "/#try")
    paste(page, "nothing that it knows")

    page.get_by_role("slider").press("End")
    expect(verdict(page)).to_have_text("Spam")
    page.get_by_role("slider").press("Home")
    expect(verdict(page)).to_have_text("Ham")
    expect(page.get_by_text("Supposing that 0.1% of mail")).to_be_visible()
    page.get_by_role("button", name="Back to the prior in force").click()
    expect(page.get_by_text("Assuming that 50% of mail")).to_be_visible()
    assert server.http.get("/v1/prior").json()["source"] == "training"


def test_a_mark_teaches_once_and_can_be_undone(visit, server):
    before = server.model()
    page = visit(server, "/#try")
    page.get_by_role("button", name="Use an example").click()

    page.get_by_role("button", name="Mark as spam").dblclick()
    expect(page.get_by_text("Learned as spam.")).to_be_visible()
    assert server.model()["messages"]["spam"] == before["messages"]["spam"] + 1
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undone.")).to_be_visible()
    assert server.model()["checksum"] == before["checksum"]


@pytest.mark.parametrize(
    ("pasted", "is_mail"),
    [
        ("Subject: Lunch\n\nAt noon?", True),
        ("\nFrom ann@example.org Mon Mar  2 2026\nFrom: ann@example.org\nTo: bo\n\nHello", True),
        ("URGENT: you have won", False),
        ("Note: two lines\nof plain text", False),
    ],
)
def test_pasted_mail_is_told_from_text(visit, server, pasted, is_mail):
    page = visit(server, "/#try")
    with page.expect_response(lambda response: "/v1/score" in response.url) as answer:
        paste(page, pasted)

    body = {"raw": pasted.lstrip()} if is_mail else {"text": pasted}
    expected = server.http.post("/v1/score?trial=true", json=body).json()
    assert answer.value.json()["message_id"] == expected["message_id"]


def test_a_file_dropped_on_any_page_is_scored_byte_for_byte(visit, server):
    raw = "Subject: Привет\r\nContent-Type: text/plain; charset=koi8-r\r\n\r\nМир".encode("koi8-r")
    page = visit(server)
    with page.expect_response(lambda response: "/v1/score" in response.url) as answer:
        drop(page, raw)

    expected = server.http.post("/v1/score?trial=true", content=raw).json()
    assert answer.value.json()["message_id"] == expected["message_id"]
    expect(verdict(page)).to_be_visible()
    expect(page.get_by_text("<u>dropped</u>.eml")).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(verdict(page)).to_be_hidden()


def test_files_that_cannot_be_tried_are_refused_with_the_reason(visit, server, tmp_path):
    page = visit(server, "/#try")
    drop(page, b"one", b"two")
    expect(page.get_by_role("alert")).to_contain_text("one message at a time")
    drop(page, b"")
    expect(page.get_by_role("alert")).to_contain_text("empty")
    with (tmp_path / "huge.eml").open("wb") as huge:
        huge.truncate((64 << 20) + 1)
    page.locator("input[type=file]").set_input_files(huge.name)
    expect(page.get_by_role("alert")).to_contain_text("64 MiB")


def test_markup_stays_text_everywhere(visit, server, teach):
    raw = f"From: {MARKUP}\nSubject: {MARKUP}\n\n{MARKUP}"
    teach([{"label": "spam", "raw": raw}], source=MARKUP, id=f"a/b?c#{MARKUP}")
    page = visit(server, "/#try")

    def add_marked_up_token(route):
        # Whatever a tokenizer makes of markup today, a later one may keep it whole.
        score = route.fetch().json()
        score["explanation"]["tokens"][0] |= {"token": MARKUP, "log_odds": 99}
        route.fulfill(json=score)

    page.route("**/v1/score?*", add_marked_up_token)
    paste(page, raw)
    expect(page.locator(".token").first).to_have_text(MARKUP)
    assert page.locator("main :is(img, script, u)").count() == 0

    page.get_by_role("link", name="Batches").click()
    row = page.get_by_role("row").filter(has_text=f"a/b?c#{MARKUP}")
    row.get_by_role("button", name="Undo").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(row).to_contain_text("Undone")
    assert page.locator("main :is(img, script, u)").count() == 0


def test_no_old_verdict_stands_beside_a_message_that_was_not_scored(visit, server):
    page = visit(server, "/#try")
    paste(page, "first")
    expect(verdict(page)).to_be_visible()

    page.route("**/v1/score?*", lambda route: route.fulfill(status=502, body="<h1>Down</h1>"))
    paste(page, "second")
    expect(page.get_by_role("alert")).to_contain_text("status 502")
    expect(verdict(page)).to_be_hidden()
    page.unroute("**/v1/score?*")
    page.get_by_role("button", name="Try again").click()
    expect(verdict(page)).to_be_visible()
