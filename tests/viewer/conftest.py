"""Real recordings, and a browser in which any console error or network request fails the test."""

import os
import re
import shutil
import tarfile
from functools import cache
from urllib.parse import urlencode

import pytest
from playwright.sync_api import sync_playwright

from support import DATA, WORKLOADS, cli, python, script

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Every row of a small diff is drawn in a page this high. A window as high would be slow to paint.
STRETCH = "document.body.style.height = '30000px'; dispatchEvent(new Event('resize'))"
SETTLE = """() => new Promise((done) => {
    const check = () => document.body.ariaBusy === "false" && done();
    new MutationObserver(check).observe(document.body, { attributes: true });
    check();
})"""
VISIT = """(_, fragment) => new Promise((done) => {
    onpopstate = () => done();
    location.hash = fragment;
})"""
IN_SIGHT = """(nodes) => nodes.filter((node) => {
    const inner = node.getBoundingClientRect();
    for (let around = node.parentElement; around; around = around.parentElement) {
        const { left, right, top, bottom } = around.getBoundingClientRect();
        const excess = Math.max(left - inner.left, inner.right - right, top - inner.top, inner.bottom - bottom);
        if (excess > 1 && getComputedStyle(around).overflow !== "visible") return false;
    }
    return inner.width > 0;
}).map((node) => node.textContent)"""


def fragment(state):
    """`at` stands for `pass`, and `since` for `from`."""
    return urlencode({{"at": "pass", "since": "from"}.get(key, key): value for key, value in state.items()})


class Viewer:
    """Every action waits until the page has drawn its result."""

    def __init__(self, page):
        self.page = page

    def __getitem__(self, selector):
        self.page.evaluate(SETTLE)
        return self.page.locator(selector)

    def texts(self, selector):
        return self[selector].all_text_contents()

    def text(self, selector):
        return self[selector].text_content()

    def press(self, *keys):
        for key in keys:
            self["body"].page.keyboard.press(key)

    def click(self, name, role="button"):
        self["body"].get_by_role(role, name=name, exact=role == "button").first.click()

    def select(self, pass_id):
        self[f'[id="pass-{pass_id}"] .pass-name'].click()

    def choose(self, menu, value):
        self[menu].focus()
        self[menu].select_option(value)

    @property
    def selected(self):
        return self.text("#passes [aria-selected=true] .pass-id")

    @property
    def listed(self):
        return self.texts("#passes .pass-id")

    def back(self):
        self["body"].evaluate("() => new Promise((done) => { onpopstate = () => done(); history.back(); })")

    def visit(self, **state):
        """Edits the address, as a link would."""
        self["body"].evaluate(VISIT, fragment(state))

    def scroll(self, selector, top):
        self[selector].evaluate("(n, top) => new Promise(done => { n.onscroll = done; n.scrollTop = top; })", top)

    def in_sight(self, selector):
        """The texts of the matches that are wholly on the screen, and not cut off by anything around them."""
        return self[selector].evaluate_all(IN_SIGHT)

    @property
    def counts(self):
        """The added and removed lines that the heading gives."""
        counts = "".join(self.texts("#pass-title .counts")).replace(",", "")
        return tuple(map(int, re.findall(r"\d+", counts))) or (0, 0)

    def lines(self, selector):
        """`(number, text)` of the diff's cells."""
        read = "cell => [+[...cell.querySelectorAll('.number-of-line')].findLast(n => n.textContent).textContent, "
        read += "cell.querySelector('code').textContent]"
        return [tuple(line) for line in self[f"#diff .cell{selector}"].evaluate_all(f"cells => cells.map({read})")]


@pytest.fixture(scope="session")
def browser():
    wanted = [os.environ["IRLENS_BROWSER"]] if os.environ.get("IRLENS_BROWSER") else BROWSERS
    program = next(filter(None, map(shutil.which, wanted)), None)
    if program is None:
        pytest.fail(
            f"The viewer's tests need a browser, and found no {' or '.join(wanted)}. "
            "Run `apt-get install chromium`, or set IRLENS_BROWSER to Chrome's executable.",
            pytrace=False,
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a file. Keywords go into the URL's fragment."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    complaints, opened = [], set()
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(error.error.stack))

    def is_own(url):
        """A worker's program is a blob that the page has made."""
        return url.partition("#")[0] in opened or url.startswith("blob:")

    context.on("request", lambda request: is_own(request.url) or complaints.append(request.url))

    def open_page(path, *, tall=False, width=1366, scheme="light", **state):
        opened.add(path.resolve().as_uri())
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 768})
        page.emulate_media(color_scheme=scheme)
        page.goto(f"{path.resolve().as_uri()}#{fragment(state)}")
        if tall:
            page.evaluate(STRETCH)
        return Viewer(page)

    yield open_page
    context.close()
    assert complaints == []


@pytest.fixture
def view(open_page, page_of):
    """Opens a dump's page on its diff, or on another `tab`. With an empty one, the page chooses."""
    return lambda dump, tab="diff", **keywords: open_page(page_of(dump), tab=tab, **keywords)


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    """Runs `irlens view` on a dump, once."""

    @cache
    def page_of(dump):
        page = tmp_path_factory.mktemp("page") / "trace.html"
        cli("view", dump, "-o", page, "--no-open")
        return page

    return page_of


@pytest.fixture(scope="session")
def jax_recording(tmp_path_factory):
    """Three compiles: an all-reduce inside a loop, the same after the loop, and a gather that is sliced."""
    directory = tmp_path_factory.mktemp("jax")
    program = """
        import contextlib, irlens, jax, jax_gather_slice, jax_hoisting

        with irlens.trace("recording"):
            for placement in ("inside", "outside"):
                jax_hoisting.build(placement, jax.devices())(*jax_hoisting.arguments())
            jax_gather_slice.build("table")(jax_gather_slice.argument())

        def unlinked(x):
            return jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

        with irlens.trace("unlinked"), contextlib.suppress(jax.errors.JaxRuntimeError):
            x = jax.ShapeDtypeStruct((4, 4), "float32")
            jax.jit(lambda x: jax.nn.softmax(x @ x)).lower(x).compile()
            jax.jit(unlinked).lower(x).compile()
    """
    script(program, directory, PYTHONPATH=WORKLOADS)
    return directory / "recording"


@pytest.fixture(scope="session")
def jax_dump(jax_recording):
    return min(jax_recording.iterdir())


@pytest.fixture(scope="session")
def transformer_dump(tmp_path_factory):
    """On a mesh with named axes. The partitioner renames the entry and adds collectives before its nested passes."""
    directory = tmp_path_factory.mktemp("transformer")
    python("-m", "irlens", "run", "-o", "recording", WORKLOADS / "jax_transformer.py", "scan", cwd=directory)
    return directory / "recording"


@pytest.fixture(scope="session")
def unlinked_recording(jax_recording):
    """A good compile, and a smaller one that fails after its last pass."""
    return jax_recording.with_name("unlinked")


@pytest.fixture(scope="session")
def tuned_recording(tmp_path_factory):
    """Three configs of a Triton kernel: a loser, the winner, and one that failed."""
    directory = tmp_path_factory.mktemp("tuned")
    with tarfile.open(DATA / "tuning" / "triton_tuned.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(directory)
    return directory / "triton_tuned"


@pytest.fixture(scope="session")
def forked_dump(dump):
    """TileLang's GEMM, whose last passes are a branch for the host and one for the device."""
    return dump("format_1_tilelang")


@pytest.fixture(scope="session")
def tvm_dump(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tvm")
    python(WORKLOADS / "tvm_matmul.py", cwd=directory, IRLENS_DUMP="recording")
    return directory / "recording"


@pytest.fixture(scope="session")
def failed_dump(tmp_path_factory):
    directory = tmp_path_factory.mktemp("failed")
    python(WORKLOADS / "tvm_failing.py", cwd=directory, code=1, IRLENS_DUMP="recording")
    return directory / "recording"


@pytest.fixture(scope="session")
def bare_dump(dump):
    """TileLang's passes, with no manifest."""
    return dump("passes_dump_gemm")


@pytest.fixture(params=["jax_dump", "tvm_dump", "bare_dump"])
def any_dump(request):
    return request.getfixturevalue(request.param)
