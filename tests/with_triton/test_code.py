"""A Triton kernel's own code, and its SASS against that of the binary which Triton built."""

import re
import subprocess
from pathlib import Path

import pytest
import triton
import triton_matmul

from support import cli

INSTRUCTION = re.compile(r"/\*[0-9a-f]{4}\*/ +(?:@!?U?P\w+ )?([A-Z][\w.]*)")


@pytest.mark.parametrize(("target", "kind"), [("sm_90", "ptx"), ("gfx942", "amdgcn")])
def test_a_kernel_needs_no_name_and_a_line_of_it_gives_the_same(recorded, target, kind):
    kernel, compile = recorded(triton_matmul.build, target)
    answer = compile.show(code=True)
    assert (answer.kind, answer.kernels) == (kind, (kernel.name,))
    assert re.findall(r"(?m)^\t[a-z].*", answer.text) == re.findall(r"(?m)^\t[a-z].*", kernel.asm[kind])
    assert compile.show(kind).text == compile.show(kernel.name, code=kind).text == answer.text
    assert f"@{kernel.name}(" in compile.show(code="llvm").text


def test_the_sass_is_that_of_tritons_binary(recorded, monkeypatch):
    tools = Path(triton.__file__).parent / "backends/nvidia"
    monkeypatch.setenv("CUDA_HOME", str(tools))
    kernel, compile = recorded(triton_matmul.build, "sm_90")
    Path("kernel.cubin").write_bytes(kernel.asm["cubin"])
    own = subprocess.run([tools / "bin/nvdisasm", "-c", "kernel.cubin"], capture_output=True, text=True, check=True)
    told = cli("show", compile.path, "--code", "sass")
    assert INSTRUCTION.findall(told.out) == INSTRUCTION.findall(own.stdout) != []
    assert told.err == "" and cli("show", compile.path, "sass").out == told.out
