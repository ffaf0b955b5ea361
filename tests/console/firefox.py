"""Debian's Firefox, driven through Marionette, its own automation protocol.

Playwright needs its patched build of Firefox, or a WebDriver BiDi command that the ESR lacks.
"""

import json
import os
import socket

from tests.support.processes import Process, free_port, program, wait_until

_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Firefox(Process):
    def __init__(self, folder):
        self.port = free_port()
        profile = folder / "profile"
        profile.mkdir()
        settings = _OFFLINE | {"marionette.port": self.port}
        lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in settings.items())
        (profile / "user.js").write_text("\n".join(lines))
        command = [program("firefox-esr"), "--headless", "--marionette", "--profile", profile]
        env = os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
        super().__init__(command, folder / "firefox.log", env)

    def is_ready(self):
        try:
            connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        except ConnectionRefusedError:
            return False
        with connection:  # The stream keeps it open.
            self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession", timeouts={"implicit": 30_000})
        return True

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (byte := self._stream.read(1)) not in b":":
            length += byte
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error["message"]
        return result.get("value")

    def _find(self, xpath):
        (element,) = self.call("FindElement", using="xpath", value=xpath).values()
        return element

    def click(self, name, within=""):
        """Clicks the first button or link with this text."""
        self.wait_for(name)
        xpath = f'{within}//*[self::button or self::a][normalize-space() = "{name}"]'
        self.call("ElementClick", id=self._find(xpath))

    def type(self, xpath, text):
        self.call("ElementSendKeys", id=self._find(xpath), text=text)

    def wait_for(self, text):
        """Waits until the page shows this text."""
        script = "return document.body.innerText"
        wait_until(lambda: text in self.call("ExecuteScript", script=script, args=[]))

    def __exit__(self, *_):
        self._stream.close()
        self.stop()
