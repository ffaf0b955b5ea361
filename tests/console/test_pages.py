import pytest
from playwright.sync_api import expect

from tests.console.steps import sign_in
from tests.support.processes import Server
from tests.support.samples import rows, text


def test_a_token_is_asked_for_when_its_role_is_needed(visit, tmp_path):
    tokens = {"POSTPRIOR_SCORE_TOKEN": "bo:reader", "POSTPRIOR_ADMIN_TOKEN": "ann:pässword"}
    with Server(tmp_path, tmp_path / "model.sqlite", env=tokens) as server:
        page = visit(server)
        dialog = page.get_by_role("dialog")

        dialog.get_by_role("button", name="Cancel").click()
        with page.expect_response("**/v1/model?*"):
            pass  # The page asks again by itself, and its button must still open the dialog.
        page.get_by_role("button", name="Enter a token").click()
        sign_in(page, "wrong")
        expect(dialog).to_contain_text("does not know that token")
        sign_in(page, "reader")
        expect(page.get_by_role("region", name="Spam learned")).to_be_visible()

        page.get_by_role("link", name="Batches").click()
        expect(dialog).to_contain_text("the admin role")
        expect(dialog).to_contain_text("signed in as bo, with the score role")
        sign_in(page, "mistyped")
        expect(dialog).to_contain_text("does not know that token")
        expect(page.get_by_role("banner")).to_contain_text("bo score")
        # Both parts of the page are refused, and one token brings back both.
        dialog.get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("alert")).to_have_count(2)
        page.get_by_role("button", name="Enter a token").first.click()
        sign_in(page, "pässword")
        expect(page.get_by_text("Nothing has been taught")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Nothing has been taught")).to_be_visible()
        expect(page.get_by_role("banner")).to_contain_text("ann admin")

        page.get_by_role("button", name="Sign out").click()
        expect(dialog).to_be_visible()


def test_a_message_is_tried_and_marked_by_keyboard_alone(visit, server):
    page = visit(server)

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    tab_to(page.get_by_role("link", name="Try a message"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Try a message")).to_be_focused()
    tab_to(page.get_by_role("textbox"))
    page.keyboard.insert_text(text("ham", 6000))
    tab_to(page.get_by_role("button", name="Mark as ham"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("button", name="Undo"))
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_contain_text("Undone.")


def test_every_page_fits_a_phone_and_a_thumb(visit, server, teach):
    teach(rows(1, 0, start=9000), source="w" * 64, id="m" * 64)
    page = visit(server, viewport={"width": 320, "height": 640}, color_scheme="dark")

    for name, last in [
        ("Try a message", ".tokens"),
        ("Prior", ".reliability"),
        ("Batches", ".batches tbody"),
        ("Status", "dl"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        if name == "Try a message":
            page.get_by_role("textbox").fill(text("spam", 1))
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, name
        targets = page.locator("button, select, nav a, td a").filter(visible=True)
        sizes = targets.evaluate_all(
            "all => all.map(e => [e.textContent, Math.min(e.offsetWidth, e.offsetHeight)])"
        )
        assert [size for size in sizes if size[1] < 44] == []


def test_the_policy_lets_no_string_become_markup(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        policy = page.goto(server.url).headers["content-security-policy"]
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<u>under</u>'")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_files_are_revalidated_and_only_the_consoles_are_served(server):
    module = server.http.get("/static/console/main.js")
    assert module.headers["content-type"].startswith("text/javascript")
    again = server.http.get(module.url, headers={"if-none-match": module.headers["etag"]})
    assert again.status_code == 304
    assert server.http.head("/").status_code == 200
    for name in ("routes.py", "..%2Froutes.py"):
        assert server.http.get(f"/static/console/{name}").status_code == 404


def test_the_api_reference_renders_without_the_internet(visit, server):
    page = visit(server)
    page.get_by_role("link", name="API").click()
    page.get_by_text("/v1/score/batch").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()


def test_status_says_when_self_learning_has_paused(visit, tmp_path):
    traffic = rows(10, 10, start=1000, clarity=0.9)
    with Server(tmp_path, tmp_path / "model.sqlite", "--self-learn") as server:
        server.http.post("/v1/batches", json={"messages": rows(150, 150)}).raise_for_status()
        server.http.post("/v1/calibration").raise_for_status()
        server.http.post("/v1/score/batch", json={"messages": traffic}).raise_for_status()
        page = visit(server)
        expect(page.get_by_text("on, with 10 spam and 10 ham")).to_be_visible()

        reports = {"kind": "correction", "messages": [x | {"label": "ham"} for x in traffic[:8]]}
        server.http.post("/v1/batches", json=reports).raise_for_status()
        expect(page.get_by_text("Self-learning is paused: reports contradict 8")).to_be_visible()
        expect(page.get_by_text("paused, with 2 spam and 10 ham")).to_be_visible()
        page.close()
