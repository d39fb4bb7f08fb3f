"""Each `with_*` directory needs one compiler, and is collected only where that is installed."""

import gc
import os
import sys
import tarfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

from support import DATA, EXAMPLES, OWN_DUMPS, STARTUP, WORKLOADS, python

_INSTALLED = {distribution.name.lower().replace("_", "-") for distribution in distributions()}
_NEEDS = {"with_jax": "jax", "with_tvm": "apache-tvm", "with_tilelang": "tilelang", "with_triton": "triton"}
_NEEDS["with_torch"] = "torch"
_NEEDS["with_cuda"] = "jax-cuda13-pjrt" if "jax-cuda13-pjrt" in _INSTALLED else "jax-cuda12-pjrt"

pytest.register_assert_rewrite("own_dumps")

collect_ignore = [directory for directory, package in _NEEDS.items() if package not in _INSTALLED]

sys.path.append(str(WORKLOADS))
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
# The tests start hundreds of processes. Each would compile what it imports anew, and spin up threads for NumPy.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(STARTUP)]))
# As in irlens's own commands: analyses make millions of small objects and few cycles.
gc.set_threshold(200_000, 3, 3)


def pytest_collection_modifyitems(config, items):
    """The third-party samples are not in the repository, so their tests are left out without them."""
    if not os.environ.get("IRLENS_CORPUS"):
        left_out = [item for item in items if item.get_closest_marker("corpus")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def corpus(pytestconfig):
    return pytestconfig.rootpath / Path(os.environ["IRLENS_CORPUS"])


@pytest.fixture(scope="session")
def dump(tmp_path_factory):
    """Unpacks an archive from `data/dumps` by its name. Tests share the result, and must not change it."""
    directory = tmp_path_factory.mktemp("dumps")

    def unpack(name):
        if not (directory / name).exists():
            with tarfile.open(DATA / "dumps" / f"{name}.tar.xz") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(directory)
        return directory / name

    return unpack


@pytest.fixture(scope="session")
def abacus(tmp_path_factory):
    """The example plugin, built and installed into a directory of its own. The value is for `support.python`."""
    site = tmp_path_factory.mktemp("abacus")
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    python("-m", "pip", *install, EXAMPLES / "plugin", cwd=site)
    return {"PYTHONPATH": site}


@pytest.fixture(autouse=True, scope="session")
def _with_own_cache(tmp_path_factory):
    os.environ["IRLENS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["tiny", "fused", "unoptimized", "tilelang", "relax", "stablehlo", "triton"])
def seed_text(request, dump):
    """A valid module in each language and stage, for tests that damage it."""
    path = {
        "tiny": lambda: EXAMPLES / "tiny-hlo.txt",
        "fused": lambda: DATA / "gather_slice" / "jax_table.after_optimizations.hlo",
        "unoptimized": lambda: next(dump("gpu_hoisting_auto_every_pass").glob("*.after_spmd_partitioner.txt")),
        "tilelang": lambda: dump("passes_dump_gemm") / "18_PipelinePlanning.py",
        "relax": lambda: dump("passes_dump_mlp") / "07_CallTIRRewrite.py",
        "stablehlo": lambda: next(dump("format_1_xla").glob("*/00_frontend.mlir")),
        "triton": lambda: OWN_DUMPS / "softmax_blocks.ttgir",
    }[request.param]()
    return path.read_text()
