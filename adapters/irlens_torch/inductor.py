"""The hooks in Inductor. Each passes its call on untouched unless this thread's graph is being recorded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from irlens.plugin import Call, block_for, find, guarded, hooked, patched, rerouted, torch_dump
from irlens_torch import internals, switches
from irlens_torch.dynamo import SESSION, recording
from irlens_torch.scheduler import Schedule
from irlens_torch.session import Session

graphs, steps = torch_dump.graphs, torch_dump.steps
_SCHEDULER_STEPS = (
    *("dead_node_elimination", "create_foreach_nodes", "fuse_nodes", "merge_loops", "finalize_multi_template_buffers"),
    *("create_combo_kernel_nodes", "process_grouped_nodes"),
)
_CUSTOM_BEFORE = {"fuse_nodes": "_pre_fusion_custom_pass", "merge_loops": "_post_fusion_custom_pass"}
"""The config of the user's pass that runs just before a step."""


class Inductor:
    def __init__(self) -> None:
        self._waiting: dict[object, Session] = {}
        """By the number of their graph, those whose backward pass is still to come."""

    @contextmanager
    def stages(self) -> Iterator[None]:
        module = find("torch._inductor.compile_fx")
        with (
            hooked(module, "_compile_fx_main", self._compile, "model_", "example_inputs_"),
            hooked(module, "partition_fn", _partition, "gm"),
            hooked(module, "_compile_fx_inner", self._compile_half, "gm"),
            hooked(module, "_recursive_pre_grad_passes", partial(_stage, "pre_grad"), "gm"),
            hooked(module, "_recursive_joint_graph_passes", partial(_stage, "joint_graph"), "gm"),
            hooked(module, "_recursive_post_grad_passes", partial(_stage, "post_grad"), "gm"),
            hooked(find("torch._inductor.graph:GraphLowering"), "codegen", _generate),
            rerouted(find("torch._inductor.debug"), "set_kernel_post_grad_provenance_tracing", _note_call),
        ):
            yield

    def _compile(self, call: Call) -> Any:
        """A backend may hand Inductor the parts of a graph, and `torch.export` a graph that Dynamo did not see."""
        outer, session = SESSION.value, None
        with guarded("start recording a compile"):
            session = self._session_for(call["model_"], outer)
            if session:
                session.describe(call["example_inputs_"])
        with ExitStack() if session is outer else recording(session):
            return call.proceed()

    def _session_for(self, module: Any, outer: Session | None) -> Session | None:
        # Compiled autograd's graph takes a list, and comes in a module that unpacks that.
        module = module if hasattr(module, "graph") else getattr(module, "gm", None)
        if not hasattr(module, "graph"):
            return None
        if outer and not outer.is_claimed and len(module.graph.nodes) >= len(outer.module.graph.nodes):
            session = outer
        else:
            name = f"{outer.writer.header.name}_part_{next(outer.parts)}" if outer else "graph"
            # If Dynamo is compiling and has no session, no block wants the function.
            block = outer.block if outer else None if internals.compile_id() else block_for(name)
            if block is None or not (session := Session(block, name)).open(module):
                return None
        session.is_claimed = True
        return session

    def _compile_half(self, call: Call) -> Any:
        session, number, name = SESSION.value, call["graph_id"], graphs.FORWARD
        if call["is_backward"]:
            session, name = self._waiting.pop(number, None) or _backward_alone(call["gm"]), graphs.BACKWARD
        elif session and not call["is_inference"]:
            self._waiting[number] = session
        if session is None:
            return call.proceed()
        with ExitStack() as stack:
            if session is not SESSION.value:
                stack.enter_context(recording(session))
            with session.guarded("record a graph"):
                session.begin_half(call["gm"], name)
            compiled = None
            try:
                return (compiled := call.proceed())
            finally:
                with session.guarded("record the generated code"):
                    session.end_half(compiled)


def _backward_alone(module: Any) -> Session | None:
    """Its forward pass was compiled before the block began."""
    with guarded("start recording a compile"):
        if (block := block_for(graphs.BACKWARD)) and (session := Session(block, graphs.BACKWARD)).open(
            module, graphs.BACKWARD
        ):
            session.is_claimed = True
            return session
    return None


def _partition(call: Call) -> Any:
    if session := SESSION.value:
        with session.guarded("record the joint graph"):
            session.enter(call["gm"], graphs.JOINT, "joint_graph", steps.AUTOGRAD)
    halves = call.proceed()
    if session:
        with session.guarded("record the partitioner"):
            session.part(*halves)
    return halves


def _stage(stage: str, call: Call) -> Any:
    """It calls itself for the bodies of ops."""
    session, module = SESSION.value, call["gm"]
    if session is None or not session.has_passes or session.is_in_stage:
        return call.proceed()
    with session.guarded("record a graph"):
        # Without gradients, there is no partitioner.
        is_traced = stage == "joint_graph" and session.name == graphs.CAPTURED
        since = steps.AUTOGRAD if is_traced else steps.RESHAPES if stage == "post_grad" else steps.UNNAMED
        session.enter(module, graphs.FORWARD if is_traced else session.name, stage, since)
    session.is_in_stage = True
    try:
        result = call.proceed()
    finally:
        session.is_in_stage = False
    with session.guarded("record a graph"):
        session.enter(module if result is None else result, session.name, stage)
    return result


@contextmanager
def passes() -> Iterator[None]:
    observer = find("torch.fx.passes.graph_transform_observer:GraphTransformObserver")
    with (
        hooked(observer, "apply_gm_pass", _observed, "pass_fn"),
        hooked(observer, "apply_graph_pass", _observed, "pass_fn"),
        patched(observer, "__enter__", partial(_bare, False)),
        patched(observer, "__exit__", partial(_bare, True)),
        hooked(find("torch._inductor.pattern_matcher:PatternMatcherPass"), "apply", _match_patterns, "gm"),
    ):
        yield


def _observed(call: Call) -> Any:
    session, name = None, ""
    with guarded("announce a pass"):
        name = internals.pass_name(call["self"].passname, call["pass_fn"])
        session = _session_of(call["self"].gm)
    if session is None:
        return call.proceed()
    return None if session.skips(name) else session.run(name, call.proceed, partial(_text_of, session))


def _bare(has_run: bool, original: Callable[..., Any], observer: Any, /, *args: Any) -> Any:
    """Some passes run inside `with observer`, and cannot be switched off."""
    with guarded("record a pass"):
        if (session := _session_of(observer.gm)) and not session.running:
            session.catch_up(_text_of(session, None), observer.passname if has_run else steps.UNNAMED)
    return original(observer, *args)


def _match_patterns(call: Call) -> Any:
    """Some sets of patterns are applied under no observer, and a custom pass may apply several."""
    session, name = None, str(getattr(call["self"], "pass_name", None) or "pattern_matcher")
    with guarded("announce a pass"):
        session = _session_of(getattr(call["gm"], "owning_module", call["gm"]))
    if session is None or (session.running and "custom" not in session.running):
        return call.proceed()
    return 0 if session.skips(name, is_pattern=True) else session.run(name, call.proceed, partial(_text_of, session))


def _session_of(module: Any) -> Session | None:
    """Inductor also runs passes on the graphs of its patterns."""
    session = SESSION.value
    is_recorded = session and session.has_passes and session.is_in_stage and module in session.module.modules()
    return session if is_recorded else None


def _text_of(session: Session, result: object) -> str:
    return session.printer.text(session.module, session.name)


def _generate(call: Call) -> Any:
    session, lowering = SESSION.value, call["self"]
    if session is None or getattr(lowering, "module", None) is not session.module:
        return call.proceed()
    with session.guarded("record the lowering"):
        session.schedule = Schedule(lowering, session.printer.parsed(session.module, session.name))
    generated = call.proceed()
    with session.guarded("record the generated code"):
        code = getattr(generated[0], "value", None)
        session.code = code if isinstance(code, str) else None
    return generated


def _scheduling() -> tuple[Session, Schedule] | None:
    """The bodies of ops, and an autotuner's candidates, have schedulers of their own."""
    session = SESSION.value
    schedule = session.schedule if session else None
    if session and schedule:
        with session.guarded("record the scheduler"):
            return (session, schedule) if schedule.lowering is internals.current_lowering() else None
    return None


def _note_call(call: Call) -> Any:
    if found := _scheduling():
        with found[0].guarded("record which nodes a kernel computes"):
            found[1].note_call(call["kernel_name"], call["node_schedule"])
    return call.proceed()


@contextmanager
def scheduler() -> Iterator[None]:
    owner = find("torch._inductor.scheduler:Scheduler")
    with ExitStack() as hooks:
        for name in _SCHEDULER_STEPS:
            hooks.enter_context(patched(owner, name, partial(_step, name)))
        hooks.enter_context(hooked(owner, "codegen", _end_schedule))
        hooks.enter_context(patched(find("torch._inductor.scheduler:WhyNoFuse"), "__call__", _refuse))
        yield


def reordering(module: str, name: str) -> Any:
    return patched(find(module), name, partial(_step, name))


def _step(name: str, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A step either takes the nodes and returns them, or edits those of the scheduler."""
    found = _scheduling()
    if found is None or not found[0].has_passes or found[0].running or found[0].is_generating:
        return original(*args, **kwargs)
    session, schedule = found
    given = next((argument for argument in args if isinstance(argument, list)), None)

    def printed(result: Any) -> str:
        return schedule.text(result if isinstance(result, list) else given or schedule.lowering.scheduler.nodes)

    with session.guarded("record the scheduler"):
        slot, is_first = _CUSTOM_BEFORE.get(name, ""), session.stage != "scheduler"
        custom = getattr(internals.inductor_config(), slot, None) if slot else None
        if is_first or custom:
            session.stage = "scheduler"
            session.catch_up(printed(None), steps.LOWERING if is_first else internals.pass_name(slot, custom))
    if name in switches.SKIPPABLE_STEPS and session.skips(name):
        return given
    return session.run(name, partial(original, *args, **kwargs), printed)


def _end_schedule(call: Call) -> Any:
    if found := _scheduling():
        session, schedule = found
        session.is_generating = True
        with session.guarded("record the scheduler"):
            schedule.note_refusals(call["self"].nodes)
            if session.has_passes:
                session.catch_up(schedule.text(call["self"].nodes))
    return call.proceed()


def _refuse(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """It is called for most pairs of nodes, and so only keeps its arguments."""
    if (session := SESSION.value) and session.schedule:
        session.schedule.refused.append(args)
    return original(*args, **kwargs)
