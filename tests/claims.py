"""Checks the sentences of `irlens passes` against counts that share no code with irlens's parsers."""

import functools
import math
import re
from collections import Counter

_FOR = re.compile(r"for (.+?) in (?:T\.)?(\w+)\((.*)\):")
_HLO = re.compile(r"^  (?:ROOT )?%\S+ = (?:\(.*?\)|\S+) ([a-z][\w-]*)\((.*)", re.MULTILINE)
_MLIR = re.compile(r'^ +(?:%[^=]+= )?"?([a-z]+\.[\w.]+)"?(?: @"?([^("]+))?', re.MULTILINE)
_COLLECTIVE = "all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter"
_ELEMENTWISE = "elementwise"


def statements(text, leave_out=()):
    """Each line of TVMScript, with its function and the headings of the loops around it."""
    blocks = []
    for line in text.split("\n"):
        indent, code = len(line) - len(line.lstrip()), line.strip()
        if code and not code.startswith(("#", "@")):
            blocks = [block for block in blocks if block[0] < indent]
            headings = [heading for _, heading in blocks]
            function = next((each[4 : each.index("(")] for each in [*headings, code] if each.startswith("def ")), None)
            if function and function not in leave_out:
                yield code, function, [each for each in headings if each.startswith("for ") and "thread_b" not in each]
            blocks += [(indent, code)] * code.endswith(":")


def tvm_kinds(code):
    """What a statement counts as."""
    if loop := _FOR.match(code):
        count = len(loop[1].split(", "))
        return ["thread" if loop[2] == "thread_binding" else "loop"] * count
    if re.match(r"(?:with )?(?:\w+ = )?T\.launch_thread\(", code):
        return ["thread"]
    if re.match(r"\w+ = T\.(?:sblock_)?alloc(?:ate|_\w+)\(", code):
        return ["alloc"]
    if re.match(r"\w+\[.*\] = ", code):
        return ["store"]
    for pattern, kind in ((r"with T\.sblock\(", "block"), ("if ", "if"), ("while ", "loop")):
        if re.match(pattern, code):
            return [kind]
    if block := re.match(r"with \w+\.(\w+)\(", code):
        return [f"{block[1]} block"]
    call = re.match(r"(?:\w+(?:: .*?)? = )?(?:\w+\.)?([\w.]+)\(.*\)$", code)
    return [call[1]] if call else []


def shared_bytes(text, scope):
    found = re.findall(rf'alloc_buffer\(\(([\d, ]+)\), (?:"[a-z]+(\d+)", )?(?:\w+=[^=]+, )*scope="{scope}"', text)
    return sum(math.prod(map(int, re.findall(r"\d+", shape))) * int(bits or 32) // 8 for shape, bits in found)


def assert_tvm_sentence(sentence, before, after):
    """False for a sentence that this does not know how to check."""
    names = [{function for _, function, _ in statements(text)} for text in (before, after)]
    if match := re.fullmatch(r"function (\w+) (added|removed)", sentence):
        assert (match[1] in names[0], match[1] in names[1]) == (match[2] == "removed", match[2] == "added")
    elif match := re.fullmatch(r"(\d+) functions (added|removed)", sentence):
        assert len(names[1] - names[0] if match[2] == "added" else names[0] - names[1]) >= int(match[1])
    elif match := re.fullmatch(r"function (\w+) is now (\w+)", sentence):
        assert match[1] in names[0] - names[1] and match[2] in names[1] - names[0]
    elif match := re.fullmatch(r"([+-]\d+) (.+)", sentence):
        if match[2] == "layout":
            return False
        counts = [
            Counter(kind for code, _, _ in statements(text) for kind in tvm_kinds(code)) for text in (before, after)
        ]
        assert counts[1][match[2]] - counts[0][match[2]] == int(match[1])
    elif match := re.fullmatch(r"(?:\w+: )?(\S+) moved (into|out of) loop (\w+) \(.*\)", sentence):
        inside = [
            sum(
                (match[1] in tvm_kinds(code) or code.startswith(f"{match[1]} = "))
                and any(match[3] in _FOR.match(loop)[1].split(", ") for loop in loops)
                for code, _, loops in statements(text)
            )
            for text in (before, after)
        ]
        assert inside[1] > inside[0] if match[2] == "into" else inside[1] < inside[0]
    elif match := re.fullmatch(r"(?:\w+: )?(?:loop |thread |layout )?(\w+): (?:(\w+) )?(.+) -> (.+)", sentence):
        spelled = {"serial": r"range|serial|grid", "unrolled": "unroll", "none": "", "global": "", "float32": ""}
        for text, value in ((before, match[3]), (after, match[4])):
            own = re.sub(r"T\.int\d+\((\d+)\)", r"\1", "\n".join(each for each in text.split("\n") if match[1] in each))
            assert re.search(spelled.get(value, re.escape(value)), own) or "Layout" in value or "Fragment" in value
    else:
        return False
    return True


def hlo_counts(text):
    """For each opcode outside fusions: its instructions on all call paths, and its executions by loop depth."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))
    sites, depths = Counter(), Counter()

    def visit(name, depth, counts_all):
        for opcode, rest in _HLO.findall(bodies[name]):
            callees = dict(re.findall(r"\b(body|condition|calls|to_apply)=%([\w.-]+)", rest))
            branches = re.search(r"branch_computations=\{.*?\}|true_computation=\S+ false_computation=\S+", rest)
            if opcode == "while":
                visit(callees["body"], depth + 1, counts_all)
            elif branches:
                sites["conditional"] += 1
                for branch in re.findall(r"%([\w.-]+)", branches[0]):
                    visit(branch, depth, counts_all)
            elif opcode in ("call", "async-start"):
                visit(callees.get("to_apply") or callees["calls"], depth, counts_all)
            else:
                sites[opcode] += counts_all
                depths[opcode.removesuffix("-start"), depth] += 1

    visit(re.search(r"^ENTRY %(\S+)", text, re.MULTILINE)[1], 0, True)
    return sites, depths


def assert_hlo_sentence(sentence, before, after):
    """False for a sentence that this does not know how to check."""
    (old, old_depths), (new, new_depths) = hlo_counts(before), hlo_counts(after)
    if match := re.fullmatch(r"([+-]\d+) ([\w-]+)", sentence):
        if match[2] == _ELEMENTWISE:
            return False
        assert new[match[2]] - old[match[2]] == int(match[1])
    elif match := re.fullmatch(r"(?:(\d+) )?([\w-]+)\S* moved (into|out of) (?:while|(\d+) nested).*", sentence):
        gained = new_depths[match[2], int(match[4] or 1)] - old_depths[match[2], int(match[4] or 1)]
        assert gained >= int(match[1] or 1) if match[3] == "into" else -gained >= int(match[1] or 1)
    elif match := re.fullmatch(r"(?:(\d+) )?([\w-]+)\S* moved (?:in|out) from (\w+) .* to (\w+) .*", sentence):
        source, target = ((match[2], int(depth.replace("while", "1"))) for depth in match.group(3, 4))
        assert min(old_depths[source] - new_depths[source], new_depths[target] - old_depths[target]) >= int(
            match[1] or 1
        )
    elif match := re.fullmatch(rf"({_COLLECTIVE}) (\d+)\+? -> (\d+)\+? executions", sentence):
        for depths, count in ((old_depths, int(match[2])), (new_depths, int(match[3]))):
            own = {depth: n for (op, depth), n in depths.items() if op == match[1]}
            assert count == own.get(0, 0) if set(own) <= {0} else count >= sum(own.values())
    elif match := re.fullmatch(r"([+-]\d+) while \(.*\)", sentence):
        assert (after.count(" while(") - before.count(" while(")) * int(match[1]) >= 0
    else:
        return False
    return True


@functools.lru_cache(2)
def mlir_counts(text):
    """For each op: its lines on all call paths from the kernel, which is the module's first function."""
    bodies = dict(re.findall(r'^  \w+\.func [^@]*@"?([^("]+)[^\n]*\{\n(.*?)^  \}', text, re.MULTILINE | re.DOTALL))

    def visit(name):
        for op, callee in _MLIR.findall(bodies[name]):
            yield from visit(callee) if op.endswith(".call") and callee in bodies else [op]

    return Counter(visit(next(iter(bodies))))


def assert_mlir_sentence(sentence, before, after):
    """False for a sentence that this does not know how to check."""
    if match := re.fullmatch(r"([+-]\d+) (\w+\.[\w.]+)", sentence):
        assert mlir_counts(after)[match[2]] - mlir_counts(before)[match[2]] == int(match[1])
    return bool(match)


def fx_counts(text):
    """Of the nodes that are in no kernel, and of the generated kernels."""
    nodes = re.findall(r'(?m)^    \w+(?:: "[^"]*")? = (?:torch\.ops\.\w+\.(\w+)|[\w.]*?(\w+)\(|\w+\[)', text)
    kernels = re.findall(r"(?m)^    kernel \S+ = (?!extern|nop)", text)
    return Counter(op or call or "getitem" for op, call in nodes) + Counter(kernel=len(kernels))


def assert_fx_sentence(sentence, before, after):
    """False for a sentence that this does not know how to check."""
    match = re.fullmatch(r"([+-]\d+) (\w+)", sentence)
    if match is None or match[2] == _ELEMENTWISE:
        return False
    assert fx_counts(after)[match[2]] - fx_counts(before)[match[2]] == int(match[1])
    return True


def _checker(text):
    if text.startswith(("graph ", "schedule ")):
        return assert_fx_sentence
    if text.startswith("HloModule"):
        return assert_hlo_sentence
    return assert_mlir_sentence if re.search(r"^module .*\{$", text, re.MULTILINE) else assert_tvm_sentence


def assert_summaries(compile):
    """Returns how many sentences were checked, and how many there are."""
    checked = total = 0
    for step in compile.passes:
        if step.status == "changed" and step.kind != "translation" and "another branch" not in step.summary:
            before, after = step.before, step.after
            check = _checker(before)
            sentences = step.diff(mode="structure").changes
            assert step.summary.startswith(sentences[0] if sentences else ("same structure", "edits", *"123456789"))
            if step.summary.startswith("same structure"):
                assert _shape(before) == _shape(after), step
            for scope in ("shared", "shared.dyn") if check is assert_tvm_sentence else ():
                old, new = (shared_bytes(text, scope) for text in (before, after))
                assert (f" {scope} {old} -> {new} B" in step.summary) == (old != new), step
            for sentence in sentences:
                try:
                    checked += check(sentence, before, after)
                except AssertionError as error:
                    raise AssertionError(f"{step}: {sentence}") from error
            total += len(sentences)
    return checked, total


def _shape(text):
    if text.startswith("HloModule"):
        hidden = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "partition-id")
        return {
            key: count for key, count in hlo_counts(text)[1].items() if key[0] not in hidden and "-done" not in key[0]
        }
    if _checker(text) is assert_fx_sentence:
        return fx_counts(text)
    if _checker(text) is assert_mlir_sentence:
        idle = ("constant", "poison", "undef", "addressof", "return", "yield")
        return {op: count for op, count in mlir_counts(text).items() if not op.endswith(idle)}
    found = ((tvm_kinds(code), _FOR.match(code), len(loops)) for code, _, loops in statements(text))
    kept = ("loop", "store", "alloc", "if", "block", "thread")
    return [(kinds, loop and loop.group(2, 3), depth) for kinds, loop, depth in found if set(kinds) & set(kept)]
