"""The viewer's frame in a real JupyterLab, with a real kernel."""

import json
import secrets
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect

from support import cli, environment, free_port

QUIET = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/themes": {"theme": "JupyterLab Dark"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "extensionmanager-extension/plugin": {"enabled": False},
}


@pytest.fixture
def lab(tmp_path):
    """The address and the token of a server for `tmp_path`, in the dark theme. It reads none of the user's settings."""
    home, port, token = tmp_path / ".jupyter", free_port(), secrets.token_hex()
    for name, values in SETTINGS.items():
        path = home / "lab" / "user-settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"], home)
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    variables = environment(JUPYTER_TOKEN=token, **places)
    with subprocess.Popen([*command, *QUIET], cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("is running at" in line for line in server.stderr), "JupyterLab did not start"
            yield f"http://127.0.0.1:{port}", token
        finally:
            server.terminate()
            server.communicate()


def test_the_frame_has_the_theme_of_the_notebook_keeps_its_keys_and_can_save(browser, lab, tvm_dump, tmp_path):
    cell = nbformat.v4.new_code_cell(f"import irlens\nirlens.load({str(tvm_dump)!r}).view()")
    kernel = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel}), tmp_path / "a.ipynb")
    address, token = lab
    with browser.new_context(viewport={"width": 1366, "height": 1000}, color_scheme="null") as context:
        context.set_default_timeout(90_000)
        requests = []
        context.on("request", lambda request: requests.append(request.url))
        page = context.new_page()
        page.goto(f"{address}/lab/tree/a.ipynb?token={token}")
        page.get_by_text("(ipykernel) | Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").press("Control+Enter")
        frame = page.frame_locator("iframe.irlens")
        frame.locator("#summary-tab .verdict").wait_for()
        expect(frame.locator("html")).to_have_attribute("data-theme", "dark")

        # To JupyterLab, `b` would add a cell and `m` would turn this one into Markdown.
        location = page.url
        frame.locator("#pass-1").click()
        for key in "bjm":
            page.keyboard.press(key)
        expect(frame.locator("#pass-title")).to_contain_text("→ 2 ")
        expect(frame.locator("#mode [aria-pressed=true]")).to_have_text("Text")
        assert page.locator(".jp-Cell").count() == page.locator(".jp-CodeCell").count() == 1 and page.url == location

        frame.get_by_role("button", name="Copy").last.click()
        frame.get_by_text("Copied").wait_for()
        with page.expect_download() as saving:
            frame.get_by_role("button", name="Save").last.click()
        assert saving.value.path().read_text() == cli("show", tvm_dump, "2").out

        frame.get_by_role("tab", name="Graph").click()
        frame.locator("#graph .node").first.wait_for()

        frame.get_by_role("tab", name="Search").click()
        frame.locator("#query").fill("prim_func")
        expect(frame.locator("#search-summary")).to_contain_text("at this pass")
        assert [url for url in requests if not url.startswith((address, "blob:", "data:"))] == []
