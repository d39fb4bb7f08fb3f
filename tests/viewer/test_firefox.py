"""The page in a second engine. Playwright drives only its own build of Firefox, so this goes through Marionette."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from support import cli_json, environment, pass_named

pytestmark = pytest.mark.firefox

PREFERENCES = {
    "marionette.port": 0,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}


class Marionette:
    """Firefox's own protocol is JSON after its length. Mozilla's client needs `telnetlib`, which Python 3.13 lacks."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession", timeouts={"implicit": 20_000})

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None, error
        return result

    def find(self, selector):
        """Waits until the page has drawn some."""
        found = self.call("FindElements", using="css selector", value=f"[aria-busy=false] {selector}")
        return [element for each in found for element in each.values()]

    def texts(self, selector):
        return [self.call("GetElementText", id=element)["value"] for element in self.find(selector)]

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    wanted = [os.environ["IRLENS_FIREFOX"]] if os.environ.get("IRLENS_FIREFOX") else ["firefox-esr", "firefox"]
    program = next(filter(None, map(shutil.which, wanted)), None)
    if program is None:
        pytest.fail("This test needs Firefox. Run `apt-get install firefox-esr`, or set IRLENS_FIREFOX.", pytrace=False)
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    variables = environment(HOME=tmp_path, MOZ_DISABLE_NONLOCAL_CONNECTIONS=1)
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = next(int(line.split()[-1]) for line in process.stdout if "Listening on port" in line)
            with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
                yield Marionette(connection.makefile("rwb"))
        finally:
            process.terminate()


def test_firefox_shows_a_diff_follows_the_keys_and_goes_back(firefox, page_of, jax_dump):
    number = pass_named(jax_dump, "while-loop-trip-count-annotator")
    firefox.call("Navigate", url=f"{page_of(jax_dump).as_uri()}#pass={number}")
    assert len(firefox.find("#diff .added")) == cli_json("diff", jax_dump, number)["added"]
    assert "known_trip_count" in "".join(firefox.texts("#diff .added mark"))
    firefox.call("ElementSendKeys", id=firefox.find("#passes")[0], text="j2")
    assert firefox.texts("#skeleton .communication .op") == ["all-reduce"]
    assert firefox.texts("#passes [aria-selected=true] .pass-id") == [str(int(number) + 1)]
    firefox.call("ExecuteScript", script="history.go(-2)", args=[])
    assert firefox.find(f"#pass-{number}[aria-selected=true]") and all(firefox.texts("#diff .added"))
    firefox.call("ElementSendKeys", id=firefox.find("#passes")[0], text="g")
    assert firefox.find("#graph .node[aria-current=true]") and firefox.find("#graph .arrow")
    firefox.call("ElementSendKeys", id=firefox.find("#passes")[0], text="8")
    assert firefox.find("#source-ir .marked")
    assert firefox.texts("#problem") == [""]
    firefox.call("Navigate", url=f"{page_of(jax_dump).as_uri()}#tab=search&pass={number}&query=known_trip_count")
    assert firefox.find("#matches mark")
