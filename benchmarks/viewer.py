"""Measure `irlens view` on the unrolled transformer: size, time to build, and time to draw.

Every build time is also given as a ratio to the unrecorded compile in the same run. With several sizes, the
later ones are compared with the first. It needs JAX, Playwright, and Chromium on PATH or in IRLENS_BROWSER.
"""

from __future__ import annotations

import argparse
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import sync_playwright

WORKLOAD = Path(__file__).parent / "workloads" / "jax_transformer.py"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MB = 1e6
READING_PAUSE = 400
TABS = ("summary", "diff", "source", "cost", "graph")

# Both end in the task after the frame that shows the result.
PAINTED = """() => new Promise((done) => {
    const check = () => document.body?.ariaBusy === "false" &&
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
    new MutationObserver(check).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
    check();
})"""
NEXT_PASS = f"""async (pause) => {{
    await new Promise((done) => setTimeout(done, pause));
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key: "j", bubbles: true }}));
    return (await ({PAINTED})()) - start;
}}"""


@dataclass(frozen=True)
class Build:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", type=int, default=[12], help="default: 12; `12 120` shows the growth")
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many runs is given")
    arguments = parser.parse_args()
    browser = find_browser()
    (first_size, first), *others = [measure(layers, arguments.repeats, browser) for layers in arguments.layers]
    for size, build in others:
        growth = size / first_size
        print(
            f"A dump {growth:.1f}x as large took {build.cpu_seconds / first.cpu_seconds:.1f}x the CPU time "
            f"(n log n: {growth * math.log(size) / math.log(first_size):.1f}x) "
            f"and {build.peak_bytes / first.peak_bytes:.1f}x the memory."
        )


def find_browser() -> str:
    wanted = [os.environ["IRLENS_BROWSER"]] if os.environ.get("IRLENS_BROWSER") else BROWSERS
    return next(filter(None, map(shutil.which, wanted)), None) or sys.exit("There is no Chromium to measure in.")


def measure(layers: int, repeats: int, browser: str) -> tuple[int, Build]:
    with tempfile.TemporaryDirectory() as scratch:
        dump, page = Path(scratch, "dump"), Path(scratch, "trace.html")
        compile_seconds(layers, IRLENS_DUMP=str(dump))
        compiles, builds = zip(*((compile_seconds(layers), build(dump, page)) for _ in range(repeats)), strict=True)
        starts = opening_times(page, repeats, browser)
        changes, hurried = (pass_times(page, repeats, browser, pause) for pause in (READING_PAUSE, 0))
        # Hard links count once.
        size = sum({stat.st_ino: stat.st_size for stat in map(Path.stat, dump.rglob("*.*"))}.values())
        page_size = page.stat().st_size
    baseline, middle = statistics.median(compiles), sorted(builds, key=lambda each: each.seconds)[repeats // 2]
    rows = {
        "report": f"{page_size / MB:.1f} MB, {page_size / size:.1%} of the dump's {size / MB:.0f} MB",
        "build": f"{middle.seconds:.1f} s, {middle.seconds / baseline:.2f}x the compile's {baseline:.1f} s",
        "build, CPU": f"{middle.cpu_seconds:.1f} s; {middle.peak_bytes / MB:.0f} MB in the largest process",
        "opening": ", ".join(f"{tab} {taken:.0f} ms" for tab, taken in starts.items()),
        "change of pass": f"median {statistics.median(changes):.0f} ms, slowest {max(changes):.0f} ms",
        "  with no pause": f"median {statistics.median(hurried):.0f} ms, slowest {max(hurried):.0f} ms",
    }
    print(
        f"irlens view, unrolled {layers}", *(f"  {name:<16}{row}" for name, row in rows.items()), sep="\n", flush=True
    )
    return size, middle


def compile_seconds(layers: int, **variables: str) -> float:
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "IRLENS_DUMP": "0"} | variables
    command = [sys.executable, str(WORKLOAD), "unrolled", str(layers)]
    return float(subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout)


def build(dump: Path, page: Path) -> Build:
    start = time.perf_counter()
    command = [sys.executable, "-m", "irlens", "view", str(dump), "-o", str(page), "--no-open"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"IRLENS_CACHE": "0"})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(process.communicate()[1].decode())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Build(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def opening_times(page: Path, repeats: int, program: str) -> dict[str, float]:
    """The median milliseconds until a link to each tab is drawn."""
    times: dict[str, list[float]] = {name: [] for name in TABS}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        for name in TABS * repeats:
            tab = browser.new_page(viewport={"width": 1366, "height": 768})
            tab.goto(f"{page.as_uri()}#tab={name}", wait_until="commit")
            times[name].append(tab.evaluate(PAINTED))
            tab.close()
    return {name: statistics.median(own) for name, own in times.items()}


def pass_times(page: Path, repeats: int, program: str, pause: int) -> list[float]:
    """The median milliseconds to each later pass that changed the IR."""
    runs = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        for _ in range(repeats):
            tab = browser.new_page(viewport={"width": 1366, "height": 768})
            tab.goto(f"{page.as_uri()}#tab=diff&filter=changed", wait_until="commit")
            tab.evaluate(PAINTED)
            runs.append([tab.evaluate(NEXT_PASS, pause) for _ in range(tab.locator("#passes .pass").count() - 1)])
            tab.close()
    return [statistics.median(times) for times in zip(*runs, strict=True)]


if __name__ == "__main__":
    main()
