import pytest
from playwright.sync_api import expect


def in_force(page):
    return page.get_by_role("region", name="In force").locator("strong")


def prior(server):
    found = server.http.get("/v1/prior").json()
    return found["spam"], found["source"]


def test_the_estimate_is_shown_applied_and_reverted(visit, server):
    survey = server.http.post("/v1/prior/estimate").json()
    page = visit(server, "/#prior")

    shown = page.get_by_role("region", name="Estimated from traffic").locator("strong")
    assert float(shown.inner_text()[:-1]) == pytest.approx(100 * survey["estimate"], abs=0.051)
    expect(page.locator(".distribution i")).to_have_count(len(survey["distribution"]))
    bins = server.model()["calibration"]["reliability"]
    assert page.locator(".reliability circle").count() == len(bins) > 0

    page.get_by_role("button", name="Apply").click()
    expect(in_force(page)).to_have_text(shown.inner_text())
    assert prior(server) == (pytest.approx(survey["estimate"]), "estimate")

    page.get_by_role("button", name="Revert to the learned share").click()
    expect(in_force(page)).to_have_text("50%")
    assert prior(server) == (0.5, "training")
    expect(page.get_by_role("region", name="Latest changes")).to_contain_text("reverted")


def test_a_typed_prior_is_previewed_before_it_is_applied(visit, server):
    preview = server.http.post("/v1/prior/estimate", json={"preview": 0.007}).json()["preview"]
    page = visit(server, "/#prior")

    page.get_by_role("spinbutton").fill("0.7")
    expect(page.get_by_role("columnheader", name="New")).to_contain_text("0.7%")
    expect(page.get_by_role("row", name="Called spam").first.get_by_role("cell")).to_have_text(
        [str(preview[side]["spam"]) for side in ("current", "proposed")]
    )
    assert prior(server) == (0.5, "training")

    page.get_by_role("spinbutton").press("Enter")
    expect(in_force(page)).to_have_text("0.7%")
    assert prior(server) == (0.007, "operator")


@pytest.mark.parametrize("typed", ["", "0", "100", "-3"])
def test_what_is_no_prior_is_not_applied(visit, server, typed):
    page = visit(server, "/#prior")
    page.get_by_role("spinbutton").fill(typed)
    page.get_by_role("button", name="Apply").click()

    # A later action that has finished shows that nothing is still on its way.
    page.get_by_role("button", name="Refit now").click()
    expect(page.get_by_text("The calibration is up to date.")).to_be_visible()
    assert prior(server) == (0.5, "training")


def test_status_points_to_a_prior_that_is_far_from_the_traffic(visit, server):
    page = visit(server)
    advice = page.get_by_role("heading", name="Bring the prior in line")
    expect(advice).to_be_visible()

    server.http.post("/v1/prior/estimate", json={"apply": True}).raise_for_status()
    expect(advice).to_be_hidden()
