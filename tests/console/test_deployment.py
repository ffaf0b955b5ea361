"""The console as it is deployed: two replicas on Redis, behind a balancer, under a path prefix."""

import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.console.firefox import Firefox
from tests.console.steps import (
    button,
    filter_by,
    in_force,
    open_file,
    paste,
    prior_box,
    sign_in,
    verdict,
)
from tests.support.processes import Process, Server, free_port, program, wait_until
from tests.support.samples import rows, text

CONFIGURATION = """
defaults
    mode http
    timeout connect 5s
    timeout client 60s
    timeout server 60s
listen console
    bind 127.0.0.1:{port}
    balance roundrobin
    http-request deny deny_status 404 unless {{ path_beg /spam/filter/ }}
    http-request replace-path /spam/filter(/.*) \\1
    server first 127.0.0.1:{first}
    server second 127.0.0.1:{second}
"""


class Balancer(Process):
    """Sends each request to the other replica than the one before."""

    def __init__(self, folder, replicas):
        self.port, self.replicas = free_port(), replicas
        self.url = f"http://127.0.0.1:{self.port}/spam/filter"
        first, second = (replica.port for replica in replicas)
        path = folder / "haproxy.cfg"
        path.write_text(CONFIGURATION.format(port=self.port, first=first, second=second))
        super().__init__([program("haproxy"), "-db", "-f", path], folder / "haproxy.log")

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="module")
def balancer(tmp_path_factory, shared_redis):
    folder = tmp_path_factory.mktemp("deployment")
    env = {"POSTPRIOR_ADMIN_TOKEN": "ann:secret", "POSTPRIOR_REDIS_PREFIX": "console"}
    with ExitStack() as stack:
        replicas = [stack.enter_context(Server(folder, shared_redis.url, env=env)) for _ in "12"]
        for replica in replicas:
            replica.http.headers["authorization"] = "Bearer secret"
        replicas[0].http.post("/v1/batches", json={"messages": rows(60, 60)}).raise_for_status()
        version = replicas[0].http.post("/v1/calibration").json()["version"]
        wait_until(lambda: replicas[1].model()["version"] >= version)
        yield stack.enter_context(Balancer(folder, replicas))


def test_every_page_works_through_the_balancer(visit, balancer):
    replica = balancer.replicas[0]
    before = replica.model()["checksum"]
    page = visit(balancer)
    sign_in(page, "secret")
    expect(page.locator("pre")).to_contain_text(f"--url {balancer.url} ")

    page.get_by_role("link", name="Prior", exact=True).click()
    for typed in ("0,5", "1.5", "20"):
        prior_box(page).fill(typed)
        button(page, "Apply").click()
        expect(page.get_by_text(f"was set to {typed.replace(',', '.')}%")).to_be_visible()
        # At once, whichever replica answered.
        assert in_force(page).inner_text() == f"{typed.replace(',', '.')}%"
    button(page, "Revert to 1.5%").click()
    expect(in_force(page)).to_have_text("1.5%")

    page.get_by_role("link", name="Try a message").click()
    paste(page, f"Subject: Hi\n\n{text('ham', 900)}")
    expect(verdict(page)).to_have_text("Ham")
    open_file(page, f"Subject: Hi\n\n{text('spam', 900)}".encode())
    expect(page.get_by_role("textbox")).to_have_value(f"Subject: Hi\n\n{text('spam', 900)}")
    button(page, "Mark as spam").click()
    expect(page.get_by_text("Learned as spam.")).to_be_visible()
    button(page, "Mark as ham").click()
    expect(page.get_by_text("Relabelled as ham.")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_text("remains learned as spam")).to_be_visible()

    page.get_by_role("link", name="Batches", exact=True).click()
    expect(page.get_by_role("list", name="Tokens", exact=True)).to_contain_text("ann")
    filter_by(page, "Console")
    button(page, "Undo all from “console”").click()
    button(page.get_by_role("dialog"), "Undo").click()
    expect(page.get_by_text("Undid 1 batch from “console”: 1 unlearned")).to_be_visible()
    wait_until(lambda: replica.model()["checksum"] == before)


def test_every_page_works_in_firefox(balancer, tmp_path):
    replica = balancer.replicas[0]
    before = replica.model()["checksum"]
    (tmp_path / "file.pdf").write_bytes(b"%PDF-1.7")
    with Firefox(tmp_path) as firefox:
        firefox.call("Navigate", url=f"{balancer.url}/")
        firefox.type("//dialog//input", "secret")
        firefox.click("Continue")
        firefox.wait_for("The filter is giving verdicts.")

        firefox.click("Prior")
        firefox.wait_for("No verdicts in this time.")
        firefox.type("//input[@inputmode]", "2,5")
        firefox.click("Apply")
        firefox.wait_for("The prior was set to 2.5%.")

        firefox.click("Try a message")
        firefox.type("//input[@type='file']", str(tmp_path / "file.pdf"))
        firefox.wait_for("This is a PDF")
        firefox.click("Use an example")
        firefox.click("Mark as spam")
        firefox.wait_for("Learned as spam.")

        firefox.click("Batches")
        firefox.click("console")
        firefox.click("Undo all from “console”")
        firefox.wait_for("1 message will be unlearned.")
        firefox.click("Undo", within="//dialog")
        firefox.wait_for("Undid 1 batch from “console”")
    wait_until(lambda: replica.model()["checksum"] == before)


def test_the_api_reference_works_under_the_prefix(visit, balancer):
    page = visit(balancer, "/docs")
    page.get_by_text("/healthz").click()
    button(page, "Try it out").click()
    with page.expect_response(f"{balancer.url}/healthz") as answer:
        button(page, "Execute").click()
    assert answer.value.ok
