from playwright.sync_api import expect

from tests.support.samples import rows


def test_an_undo_says_what_it_will_do_and_waits_for_a_yes(visit, server, teach):
    before = server.model()["checksum"]
    relabelled = rows(0, 1)[0] | {"label": "spam"}
    teach([*rows(3, 0, start=7000), relabelled], source="mistake")
    taught = server.model()["checksum"]
    page = visit(server, "/#batches")
    row, dialog = page.get_by_role("row", name="mistake"), page.get_by_role("dialog")
    expect(row).to_contain_text("3 learned, 1 relabelled")

    row.get_by_role("button", name="Undo").click()
    expect(dialog).to_contain_text("3 messages will be unlearned")
    expect(dialog).to_contain_text("1 message will go back")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    assert server.model()["checksum"] == taught

    row.get_by_role("button", name="Undo").click()
    dialog.get_by_role("button", name="Undo").click()
    expect(row).to_contain_text("Undone")
    assert server.model()["checksum"] == before


def test_a_source_is_paged_and_undone_as_a_whole(visit, server, teach):
    teach(rows(1, 0, start=7999), source="kept")
    before = server.model()["checksum"]
    for number in range(27):
        teach(rows(1, 0, start=8000 + number), source="a & b")
    page = visit(server, "/#batches")

    page.get_by_role("searchbox").fill("a & b")
    page.get_by_role("searchbox").press("Enter")
    undo_all = page.get_by_role("button", name="Undo all from this source")
    expect(undo_all).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(25)
    page.get_by_role("button", name="Show older").click()
    expect(page.locator("tbody tr")).to_have_count(27)

    undo_all.click()
    page.get_by_role("dialog", name="Undo 27 batches?").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undid 27 batches")).to_be_visible()
    assert server.model()["checksum"] == before
