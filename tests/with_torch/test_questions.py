"""The answers on graphs that `torch.compile` made."""

import pytest
import torch
from torch._inductor import config
from torch.utils.flop_counter import FlopCounterMode

import irlens
from support import cli, cli_json, line_of
from torch_programs import Net

pytestmark = pytest.mark.filterwarnings("error:(?!.*\\[note\\]):irlens.IrlensWarning")

X = torch.linspace(0, 1, 64).reshape(8, 8)


def record(path, function, *inputs, **options):
    torch.compiler.reset()
    with irlens.trace(path) as recording:
        torch.compile(function, **options)(*inputs)
    return recording


def square(x):
    return x @ x


def centred(x):
    mean = x.mean(0)
    return (x - mean).sum(1)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    """With a profile of two steps."""
    home, compiled, x = tmp_path_factory.mktemp("net"), torch.compile(Net()), torch.randn(2, 3, 8, 8)
    with irlens.trace(home / "d"):
        compiled(x).backward()
    with torch.profiler.profile() as profile:
        for _ in range(2):
            compiled(x).backward()
    profile.export_chrome_trace(str(home / "profile.json"))
    return home / "d", profile


@pytest.mark.parametrize("command", ["summary", "list", "passes", "show", "skeleton", "cost", "memory", "check"])
def test_every_question_has_a_whole_answer(net, command):
    assert cli(command, net[0]).out
    assert cli_json(command, net[0])["scope"]["complete"]


def test_a_line_is_followed_to_its_kernels(net):
    line = line_of(Net.forward, "mixed.mT")
    assert cli_json("why", net[0], line)["became"]["bmm"] == 3
    story = cli_json("why", net[0], "%bmm.call")
    assert story["source"] == line and story["introduced"]["pass"] == "frontend"
    assert {"aot_autograd", "lowering"} <= {each["pass"] for each in story["history"]}
    assert 'extern "C"' in cli("show", net[0], line_of(Net.forward, "softmax"), "--code").out


def test_each_librarys_call_has_the_profilers_time(net):
    path, profile = net
    cost = cli_json("cost", path, "--profile", path.parent / "profile.json")
    assert cost["runs"] == 2
    measured = sum(event.cpu_time_total for event in profile.events() if event.name == "aten::bmm") / 2e6
    own = [op for op in cost["ops"] if op["name"].startswith("bmm")]
    assert sum(op["seconds"] for op in own) == pytest.approx(measured, rel=0.01)
    assert {op["source"] for op in own} == {line_of(Net.forward, "mixed.mT")}


def test_why_two_nodes_were_not_fused():
    reasons = record("d", centred, torch.ones(64, 32)).why(line_of(centred, "x.mean")).reasons
    assert any("was not fused with" in each and "Inductor's reason" in each for each in reasons)


def test_dynamic_sizes_count_as_in_the_call():
    x = torch.ones(12, 8)
    with FlopCounterMode(display=False) as counter:
        x @ x.T
    cost = record("d", lambda x: x @ x.T, x, dynamic=True).cost()
    assert cost.to_json()["matmul_flops"] == counter.get_total_flops() and not cost.exact


def test_two_runs_are_the_same_and_an_option_is_named():
    first, second = (record(name, centred, X) for name in "ab")
    assert irlens.compare(first, second).same is True
    different = irlens.compare(first, record("c", centred, X, options={"max_fusion_size": 1})).to_json()
    assert different["same"] is False and "max_fusion_size" in [each["key"] for each in different["config"]]


def test_the_limit_on_recompiles_is_a_break():
    compiled = torch.compile(lambda x, name: x @ x if name else x, backend="eager")
    with torch._dynamo.config.patch(recompile_limit=2), irlens.trace("d"):
        for name in "abcd":
            compiled(X, name)
    *_, last = cli_json("list", "d")["compiles"]
    assert last["name"] == "<lambda>" and "runs it uncompiled" in last["breaks"][0]["reason"]


def test_following_the_advice_on_a_break_ends_it():
    def branching(x):
        return x @ x if x.sum() > 0 else x

    def selecting(x):
        return torch.where(x.sum() > 0, x @ x, x)

    rules = [
        [hint["rule"] for hint in record(own.__name__, own, X, backend="eager").summary().to_json()["hints"]]
        for own in (branching, selecting)
    ]
    assert rules == [["graph-break"], []]


def test_following_the_advice_on_attention_ends_it():
    def by_hand(q):
        return (q @ q.mT).softmax(-1) @ q

    def fused(q):
        return torch.nn.functional.scaled_dot_product_attention(q, q, q)

    q = torch.ones(1, 4, 2048, 8)
    with config.patch(pattern_matcher=False):
        before, after = (record(own.__name__, own, q) for own in (by_hand, fused))
    (hint,) = before.summary().to_json()["hints"]
    assert (hint["rule"], hint["source"]) == ("large-intermediate", line_of(by_hand, "softmax"))
    assert "scaled_dot_product_attention" in hint["advice"]
    assert not after.summary().hints and after.memory().total < before.memory().total / 10


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_another_backend_has_dynamos_graph(backend):
    recording = record("d", square, X, backend=backend)
    assert recording.cost().to_json()["matmul_flops"] == 2 * 8**3
    assert f"The backend {backend}" in " ".join(recording.pass_table().notes)


def test_a_branch_and_an_update_are_read():
    def program(x, cache, at):
        cache[at] = x[0]
        return torch.cond(x.sum() > 0, lambda y: y @ y, lambda y: y @ y @ y, (x,))

    recording = record("d", program, X, X.clone(), torch.tensor([1]))
    assert recording.why(line_of(program, "cache[at]")).became
    cost = recording.cost()
    assert "cond" in cost.to_json()["unknown"] and not cost.exact


def test_a_custom_op_is_not_taken_for_its_namesake():
    @torch.library.custom_op("mylib::add", mutates_args=())
    def add(x: torch.Tensor) -> torch.Tensor:
        return x @ x

    add.register_fake(torch.empty_like)
    cost = record("d", lambda x: add(x), X).cost().to_json()
    assert list(cost["unknown"]) == ["mylib::add"] and not cost["exact"]


def test_a_recompile_is_held_against_the_most_similar_compile():
    compiled = torch.compile(lambda x: x.relu(), backend="eager")
    with irlens.trace("d"):
        for x in (torch.ones(4), torch.ones(4).double(), torch.ones(2, 2)):
            compiled(x)
    assert cli_json("list", "d")["compiles"][-1]["guards"][0]["reason"] == "x: rank 1 -> 2"


def test_a_copy_for_a_library_is_counted_and_the_call_only_once():
    def program(x, weight, steps):
        steps.add_(1)
        return torch.conv2d(x, weight, padding=1)

    image = torch.ones(2, 16, 8, 8)
    recording = record("d", program, image, torch.ones(16, 16, 3, 3), torch.zeros(()))
    cost = recording.cost(top=0).to_json()
    generated = [op for op in cost["ops"] if op["runner"] == "C++"]
    assert not cost["unknown"] and len(generated) == 2 and all(op["bytes"] >= 2 * image.nbytes for op in generated)
    assert max(event.count_after for event in recording.blame(op="convolution", all=True).events) == 1


def test_an_optimizers_ops_have_a_cost():
    def step(weights, gradients):
        torch._foreach_add_(weights, torch._foreach_mul(gradients, 0.1))

    cost = record("d", step, [X.clone(), X[0].clone()], [X.clone(), X[0].clone()]).cost().to_json()
    assert not cost["unknown"] and cost["total"]["flops"] == 2 * (64 + 8)


def test_compiled_autograd_has_its_passes():
    weight = X.clone().requires_grad_()
    with torch._dynamo.config.patch(compiled_autograd=True):
        recording = record("d", lambda x: (x @ weight).sum().backward(), X)
    assert [each.passes[-1].name for each in recording.compiles] == ["codegen"] * 2


def test_the_generated_code_is_shown_whole(net):
    shown = cli("show", net[0], "code")
    assert "def call(" in shown.out and shown.err == ""


def test_memory_takes_the_graph_that_needs_most():
    with irlens.trace("d") as recording:
        torch.compile(square)(torch.ones(256, 256))
        torch.compile(lambda x: x @ x @ x @ x @ x)(X)
    assert recording.memory().total == 2 * 4 * 256**2
    assert recording.why(line_of(square, "x @ x")).became == {"mm": 1}


def test_a_kernel_has_the_line_that_does_most():
    def siblings(large, small):
        waves = large.sin()
        return waves, small * 2

    (kernel,) = record("d", siblings, torch.ones(64, 64), torch.ones(4)).cost().ops
    assert kernel.source == line_of(siblings, "large.sin")


def test_a_training_step_is_exact_only_with_its_backward_pass():
    convolution, image = torch.nn.Conv2d(16, 16, 3), torch.ones(2, 16, 8, 8)
    compiled = torch.compile(lambda x: convolution(x).sum())
    for name, is_whole in (("forward", False), ("both", True)):
        torch.compiler.reset()
        with irlens.trace(name):
            loss = compiled(image)
            if is_whole:
                loss.backward()
        cli("check", name, "--rule", "budget", "--max-flops", "1T", code=0 if is_whole else 2)


def test_flex_attention_is_recorded_whole():
    from torch.nn.attention.flex_attention import flex_attention

    q = torch.ones(1, 2, 128, 16)
    with pytest.MonkeyPatch.context() as patch:
        # Inductor refuses it without vector instructions.
        patch.delenv("ATEN_CPU_CAPABILITY")
        with config.patch({"cpp.vec_isa_ok": True}):
            recording = record("d", lambda *qkv: flex_attention(*qkv, lambda score, *_: score * 2), q, q + 1, q + 2)
    assert recording.compiles[0].status == "complete"


def test_a_graph_does_not_differ_from_itself_when_it_is_warm():
    compiled = torch.compile(centred)
    for name in ("cold", "warm"):
        with irlens.trace(name):
            compiled(X)
    found = cli_json("compare", "cold", "warm")
    assert (found["same"], found["ir_differs"], found["code_differs"]) == (None, None, False)
