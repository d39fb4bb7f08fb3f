"""Inductor's caches on disk, and graphs that were compiled before the block. Neither is traced again."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from irlens.plugin import Block, Call, block_for, find, guarded, hooked, is_bisecting, patched, rerouted, torch_dump
from irlens_torch.dynamo import SESSION
from irlens_torch.session import Session
from irlens_torch.stale import without_stale_lines

graphs = torch_dump.graphs
_COMPILED = "torch._inductor.output_code:CompiledFxGraph"
_WARM = (
    "This graph was compiled before the block began. Its first IR is the last that Inductor kept, and Dynamo's breaks "
    "and guards are unknown. Call `torch.compiler.reset()` before the block to record all of it."
)
_seen: WeakKeyDictionary[Block, set[str]] = WeakKeyDictionary()
"""The digests of the code that was compiled, or has run, in each block."""


@contextmanager
def of_graphs() -> Iterator[None]:
    cache = find("torch._inductor.codecache:FxGraphCache")
    with (
        rerouted(cache, "_lookup_graph", lambda call: (None, {}) if _is_bypassed() else call.proceed()),
        rerouted(cache, "_save_graph", _save),
        hooked(find(_COMPILED), "post_compile", _loaded, "graph_kwargs"),
    ):
        yield


@contextmanager
def of_autograd() -> Iterator[None]:
    cache = find("torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache")
    with (
        rerouted(cache, "_lookup", lambda call: None if _is_bypassed() else call.proceed()),
        rerouted(cache, "save", _save),
    ):
        yield


def _is_bypassed() -> bool:
    return (session := SESSION.value) is not None and session.writer.header.cache_bypassed


def _save(call: Call) -> Any:
    """What was compiled without a pass has the key of what is compiled with it."""
    return None if is_bisecting() else call.proceed()


def _loaded(call: Call) -> Any:
    for seen in list(_seen.values()):
        seen.add(getattr(call["self"], "cache_key", ""))
    if (session := SESSION.value) and session.code is None:
        with session.guarded("record a graph from the cache"):
            session.add_cached(call["self"], _half_of(call["graph_kwargs"]))
    return call.proceed()


def _half_of(options: Any) -> str:
    return str(graphs.BACKWARD if options.get("is_backward") else graphs.FORWARD)


def warm_graphs(block: Block) -> AbstractContextManager[None]:
    _seen[block] = set()
    return patched(find(_COMPILED), "__call__", partial(_run, block, {}))


def _run(
    block: Block, waiting: dict[object, Session], run: Callable[..., Any], compiled: Any, /, *args: Any, **kwargs: Any
) -> Any:
    seen = _seen[block]
    if (key := getattr(compiled, "cache_key", "")) not in seen:
        seen.add(key)
        with guarded("record a graph that was compiled earlier"):
            _record_warm(block, waiting, compiled)
    return run(compiled, *args, **kwargs)


def _record_warm(block: Block, waiting: dict[object, Session], compiled: Any) -> None:
    half, text = _half_of(compiled.fx_kwargs), without_stale_lines(compiled.inductor_post_grad_graph_str)
    number = compiled.fx_kwargs.get("graph_id")
    session = waiting.pop(number, None) if half == graphs.BACKWARD else None
    if session is None:
        name = next(iter(re.findall(r" File: .*? in (?:torch_dynamo_)?(\w++)", text)), "graph")
        if block_for(name) is not block:
            return
        session = waiting[number] = Session(block, name)
        if not session.open_with(graphs.text_of(torch_dump.graphs_in(text, half, {})[0])):
            return
    session.add_cached(compiled, half, _WARM)
    session.writer.finish("cached")
