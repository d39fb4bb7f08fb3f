"""What Dynamo says of a graph break and of a guard that failed. The same texts are in a `TORCH_TRACE` log."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from irlens_instrument.credentials import QUOTED, could_be_credential, digest, is_secret_name
from irlens_instrument.dumps.model import Reason
from irlens_instrument.ir.protocol import is_in_library
from irlens_instrument.phrases import shortened

_FRAME = re.compile(r'(?m)^ *+File "(.*)", line (\d++), in ')
_PREAMBLE = re.compile(r"Encountered graph break (?:when|that) .*|Graph break in user code at .*|Reason:")
_OF_TENSOR = re.compile(r"tensor '(.*)' (\w++) mismatch(?: at index (\d++))?\. expected (.*), actual (.*)")
_PYTORCHS = re.compile(r"-packages[/\\]torch[/\\]|[/\\]python3\.\d++t?[/\\]\w++\.py\b")
_CHECKED_FIRST = ("GLOBAL_STATE", "dispatch key set mis", "dtype mis", "device mis", "requires_grad mis", "rank mis")
"""In the order in which Dynamo checks them. It reports only the first that fails."""
_LONGEST = 240


def graph_break(text: str) -> Reason:
    """The text also quotes the program and its values, and of that nothing is kept."""
    reason, _, stack = text.partition("User code traceback:")
    place = re.match(r"Graph break in user code at (.*:\d++)", reason)
    frames = [f"{file}:{line}" for file, line in _FRAME.findall(stack)]
    lines = (line.strip().removeprefix("Graph Break Reason:").strip() for line in reason.splitlines())
    title = next((line for line in lines if line and not _PREAMBLE.fullmatch(line)), "Dynamo gave no reason")
    explanation, hints = (re.findall(rf"(?m)^\s*+{label}: (.*)", reason) for label in ("Explanation", "Hint"))
    detail = _first_sentence(explanation[0]) if explanation else ""
    useful = (hint for hint in hints if not re.search("is fundamental|report an issue|TORCHDYNAMO_VERBOSE", hint))
    candidates = [*([place[1]] if place else []), *reversed(frames)]
    source = next((own for own in candidates if not is_pytorchs(own)), None)
    said = f"{title.removesuffix('.')}: {detail}" if detail else title
    return Reason(_safe(said), source, _safe(next(useful, "")) or None)


def _first_sentence(text: str) -> str:
    return re.split(r"(?<!e\.g)(?<=[\w`)])\. ", text)[0].rstrip(". ")


def is_pytorchs(place: str) -> bool:
    """Whether a file is PyTorch's, or in Python's own library. The user can do nothing about a break in those."""
    return _PYTORCHS.search(place) is not None


def place_of(code: Mapping[str, Any]) -> str:
    return f"{code.get('co_filename')}:{code.get('co_firstlineno')}"


def failure(metrics: Mapping[str, Any], *, forbids_breaks: bool) -> str | None:
    """Dynamo also raises to give a function up, and the program then goes on."""
    kind = str(metrics.get("fail_type") or "")
    if not kind or re.search("RecompileLimit|SkipFrame", kind) or ("Unsupported" in kind and not forbids_breaks):
        return None
    file, line = (metrics.get(f"fail_user_frame_{field}") for field in ("filename", "lineno"))
    reason = str(metrics.get("fail_reason")).strip().partition("\n")[0]
    return f"{kind}: {_safe(reason)}" + (f", at {file}:{line}" if file else "")


def given_up(metrics: Mapping[str, Any], function: str | None) -> Reason | None:
    """For the compile at which the function at a `file:line` reaches the limit on recompiles. That is no break."""
    if "recompile limit" not in str(metrics.get("fail_reason")).lower():
        return None
    return Reason(
        "Dynamo has compiled this function as often as it will, and runs it uncompiled whenever its guards fail",
        function,
        "Mend the guard that `irlens list` names, or raise `torch._dynamo.config.recompile_limit`.",
    )


def failed_guard(reasons: Sequence[str], call_site: str | None) -> list[Reason]:
    """Each earlier compile has one. This takes the most similar. A guard on an argument has the call's line."""
    numbered = [found for text in reasons if (found := re.match(r"(?s)(?:\S*/(\d++): )?(.+)", text))]
    if not numbered:
        return []
    text = max(numbered, key=lambda found: (_guards_passed(found[2]), int(found[1] or 0)))[2]
    check, *comments = re.split(r"\s++# ", text.partition("\n")[0])
    frames = [f"{file}:{line}" for file, line in _FRAME.findall(text)]
    source = next((frame for frame in reversed(frames) if not is_in_library(frame)), None)
    source = source or next(reversed(frames), None) or _place_in(comments, call_site) or call_site
    if tensor := _OF_TENSOR.fullmatch(check):
        name, what, axis, was, now = tensor.groups()
        return [Reason(_safe(f"{name}: {what} {was} -> {now}" + (f" in dimension {axis}" if axis else "")), source)]
    return [Reason(_safe(f"the guard `{check.strip()}`"), source)]


def _guards_passed(reason: str) -> int:
    first = reason.partition("\n")[0]
    return next((number for number, words in enumerate(_CHECKED_FIRST) if words in first), len(_CHECKED_FIRST))


def _place_in(comments: Sequence[str], known: str | None) -> str | None:
    """Dynamo cuts the start off a path in a comment, and may cut within a name."""
    for comment in comments:
        if found := re.match(r"(\S++):(\d++) in ", comment):
            file = (known or "").rpartition(":")[0]
            return f"{file if file.endswith(found[1]) else found[1].partition('/')[2] or found[1]}:{found[2]}"
    return None


def _safe(text: str) -> str:
    """A guard compares a string of the program's with the one that it had."""
    is_secret = any(map(is_secret_name, re.findall(r"(\w++)\W*? (?:==|!=|in) ", text)))

    def conceal(quoted: re.Match[str]) -> str:
        inside, is_key = quoted[0].removeprefix("b")[1:-1], text[quoted.start() - 1 : quoted.start()] == "["
        return digest(inside) if could_be_credential(inside, has_secret_name=is_secret and not is_key) else quoted[0]

    return shortened(re.sub(rf"(?<!\w)(?:{QUOTED})", conceal, text), _LONGEST)
