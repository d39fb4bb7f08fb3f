"""Install the packaged extension in code-server, and use it as a person would.

Usage: try_in_code_server.py FILE.vsix [SCREENSHOT.png], with a Python that has irlens, JAX and Playwright.
`code-server` and `chromium` come from PATH, or from IRLENS_CODE_SERVER and IRLENS_BROWSER.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Locator, Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
DUMP = "passes_dump_demo"
QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET_EDITOR = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "workbench.startupEditor": "none",
    "workbench.enableExperiments": False,
    "chat.disableAIFeatures": True,
    "security.workspace.trust.startupPrompt": "never",
    "security.workspace.trust.banner": "always",
    "workbench.colorTheme": "Monokai",
}


def main(package: str, screenshot: str | None = None) -> None:
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        project = recorded_project(Path(scratch))
        browser = playwright.chromium.launch(executable_path=found("chromium", "IRLENS_BROWSER"), args=QUIET_BROWSER)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        with code_server(Path(scratch), Path(package).resolve()) as address:
            page.goto(f"{address}/?folder={project}")
            try:
                use_extension(page, project)
            finally:
                if screenshot:
                    page.screenshot(path=screenshot)


def use_extension(page: Page, project: Path) -> None:
    expect(page.locator(".part.banner")).to_contain_text("Restricted Mode")
    expect(menu_item(page, DUMP)).to_have_count(0)
    print("untrusted workspace: not offered")
    page.keyboard.press("Escape")
    page.locator(".part.banner").get_by_text("Manage").click()
    page.get_by_role("button", name=re.compile("^Trust")).first.click()
    expect(page.locator(".part.banner")).to_be_hidden()
    page.reload()

    choose_trace(page)
    expect(page.locator(".notifications-toasts")).to_contain_text("irlens was not found")
    print("irlens.path is wrong: says so")
    expect(menu_item(page, "jax_hoisting.py")).to_have_count(0)
    page.keyboard.press("Escape")
    point_at(project, Path(sys.executable).with_name("irlens"))
    page.reload()

    choose_trace(page)
    viewer = page.frame_locator("iframe.webview").frame_locator("#active-frame")
    viewer.get_by_role("tab", name="Diff").click()
    expect(viewer.locator("#pass-title")).to_contain_text("stablehlo-to-hlo")
    expect(viewer.locator("#diff .cell.removed").first).to_be_visible()
    print("context menu: the viewer shows the first diff")
    expect(viewer.locator("html")).to_have_attribute("data-theme", "dark")
    expect(viewer.locator("body")).to_have_css("background-color", "rgb(39, 40, 34)")
    print("theme: Monokai's")

    viewer.get_by_role("tab", name="Findings").click()
    link = viewer.locator("#findings-tab button.source").first
    line = link.inner_text().rpartition(":")[2]
    link.click()
    expect(page.get_by_role("tab", name="jax_hoisting.py")).to_be_visible()
    expect(page.locator(".part.statusbar")).to_contain_text(f"Ln {line},")
    print(f"source location: opens jax_hoisting.py at line {line}")
    page.get_by_role("tab", name="IR Pass Trace").click()
    viewer.get_by_role("tab", name="Diff").click()


def menu_item(page: Page, entry: str) -> Locator:
    page.locator(".explorer-folders-view").get_by_role("treeitem", name=entry).first.click(button="right")
    expect(page.get_by_role("menuitem", name=re.compile("^Copy Path"))).to_be_visible()
    return page.get_by_role("menuitem", name="IR Pass Trace")


def choose_trace(page: Page) -> None:
    """The item appears once the editor has read its extensions."""
    for _ in range(30):
        if (item := menu_item(page, DUMP)).count():
            item.hover()
            page.keyboard.press("Enter")
            return
        page.keyboard.press("Escape")
        page.wait_for_timeout(1000)
    sys.exit(f"The context menu of {DUMP} has no IR Pass Trace.")


def recorded_project(scratch: Path) -> Path:
    project = scratch / "project"
    (project / ".vscode").mkdir(parents=True)
    program = shutil.copy(ROOT / "benchmarks" / "workloads" / "jax_hoisting.py", project)
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "IRLENS_DUMP": str(project / DUMP)}
    subprocess.run([sys.executable, program], env=environment, check=True, capture_output=True)
    point_at(project, scratch / "absent" / "irlens")
    return project


def point_at(project: Path, irlens: Path) -> None:
    (project / ".vscode" / "settings.json").write_text(json.dumps({"irlens.path": str(irlens)}))


@contextmanager
def code_server(scratch: Path, package: Path) -> Iterator[str]:
    """On loopback, with its own settings, and with no marketplace, telemetry or update check."""
    (scratch / "data" / "User").mkdir(parents=True)
    (scratch / "data" / "User" / "settings.json").write_text(json.dumps(QUIET_EDITOR))
    program = found("code-server", "IRLENS_CODE_SERVER")
    command = [program, f"--user-data-dir={scratch / 'data'}", f"--config={scratch / 'config.yaml'}"]
    command += [f"--extensions-dir={scratch / 'extensions'}", "--disable-telemetry", "--disable-update-check"]
    # conda-forge's code-server needs the Node.js that lies beside it.
    path = f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"EXTENSIONS_GALLERY": "{}", "PATH": path, "XDG_DATA_HOME": str(scratch)}
    subprocess.run([*command, "--install-extension", package], env=environment, check=True)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    log = scratch / "server.log"
    command += [f"--bind-addr=127.0.0.1:{port}", "--auth=none", "--disable-proxy"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output, process_group=0) as server,
    ):
        try:
            while "listening on" not in log.read_text():
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            # The launcher is a script, and does not pass the signal on.
            os.killpg(server.pid, signal.SIGTERM)


def found(program: str, variable: str) -> str:
    return shutil.which(os.environ.get(variable, program)) or sys.exit(f"Put {program} on PATH, or in {variable}.")


if __name__ == "__main__":
    main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 3 else sys.exit(__doc__)
