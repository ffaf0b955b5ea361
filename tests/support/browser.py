"""A real Chromium that reaches nothing beyond this machine."""

from tests.support.processes import program

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=program("chromium"), args=_OFFLINE)
