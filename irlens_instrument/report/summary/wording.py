"""What a summary says, before it is laid out for a terminal or for a page."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from irlens_instrument.analysis.cost.figures import Cost
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints import recompiled
from irlens_instrument.analysis.scope import Scope, of_ending
from irlens_instrument.analysis.summary.functions import Function, Trouble, opened
from irlens_instrument.analysis.summary.look import Exchange, Figures, Kernel, Line, Look
from irlens_instrument.analysis.summary.summary import Entry, Summary, shown
from irlens_instrument.dumps.model import UNKNOWN, Listing
from irlens_instrument.dumps.source_files import SourceFiles
from irlens_instrument.dumps.tuning import doubts
from irlens_instrument.ir.cost.doubts import Claim
from irlens_instrument.phrases import command, counted, duration, listed, metric, percent, shortened, size
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.claims import MARKS, qualified

HEADINGS = (">#", "function", ">compiles", ">took", ">flops", ">bytes", ">floor", ">memory", ">sent")
_LONGEST_NAME = 36


@dataclass(frozen=True)
class Wording:
    summary: Summary
    path: Path | None
    """None where a command finds the recording by itself."""
    numbers: Mapping[Listing, int]
    """As in `irlens list`."""

    def headline(self) -> str:
        listings, functions = self.summary.listings, self.summary.functions
        what = counted(len(listings), "compile") + (
            f" of {counted(len(functions), 'function')}" if listings[1:] else ""
        )
        compilers = [name for name in dict.fromkeys(listing.compiler for listing in listings) if name != UNKNOWN]
        ranks = len({listing.process for listing in listings})
        seconds = sum(function.seconds or 0 for function in functions)
        parts = [what + (f" by {' and '.join(compilers)}" if compilers else "")]
        parts += [f"on {ranks} ranks"] if ranks > 1 else []
        parts += [f"in {duration(seconds)}"] if seconds else []
        cached = sum(listing.status == "cached" for listing in listings)
        return ", ".join([*parts, *([f"{cached} from a cache"] if cached else [])])

    def rows(self, most: int) -> list[list[str]]:
        """One for each of the functions that matter, and one for the rest. None if there is only one compile."""
        functions = self.summary.functions
        own = [function for function in functions if not function.is_eager] or list(functions)
        first = own[: most if len(functions) == len(own) <= most else most - 1]
        rest = [function for function in functions if function not in first]
        rows = [self._row(function) for function in first]
        if rest:
            are_eager = all(function.is_eager for function in rest)
            name = counted(len(rest), "eager operation" if are_eager else "more function")
            compiles, seconds = sum(len(one.listings) for one in rest), sum(one.seconds or 0 for one in rest)
            rows.append(["", name, str(compiles), duration(seconds) if seconds else "", *[""] * 5])
        return rows if self.summary.listings[1:] else []

    def _row(self, function: Function) -> list[str]:
        listing = shown(function, self.summary.looks)
        found = self.summary.looks[listing].figures if listing else Figures()
        flops, moved, _, floor = found.cost
        marks = {name: MARKS[claim] for name, claim in found.bounds.items()}
        return [
            str(self.numbers[listing or function.listings[-1]]),
            shortened(function.name, _LONGEST_NAME),
            str(len(function.listings)),
            duration(function.seconds) if function.seconds else "",
            "" if flops is None else marks["flops"] + metric(flops),
            "" if moved is None else marks["bytes"] + size(moved),
            marks["floor_seconds"] + duration(floor) if floor else "",
            size(found.memory.reserved) if found.memory.reserved else "",
            size(found.communicated) if found.exchanges else "",
        ]

    def troubles(self) -> list[str]:
        return list(map(self._trouble, self.summary.troubles))

    def _trouble(self, trouble: Trouble) -> str:
        first, *others = trouble.listings
        who = self.label(first) + (f" and {counted(len(others), 'more compile')}" if others else "")
        where = f" in pass {trouble.step}" if trouble.step else ""
        return f"{who} {trouble.kind}{where}" + (f": {trouble.message}" if trouble.message else "")

    def repeats(self) -> Iterator[str]:
        """Why a function has several compiles, unless a hint says so."""
        hinted = {entry.listing for entry in self.summary.gains if entry.finding.rule == recompiled.NAME}
        for function in sorted(self.summary.functions, key=lambda function: -(function.seconds or 0)):
            if tuned := self._tuned(function):
                yield tuned
            elif not function.is_eager and hinted.isdisjoint(function.listings) and (cause := function.cause):
                name, site = shortened(function.name, _LONGEST_NAME), function.repeats[-1].invocation.site
                at = f" at {os.path.basename(site)}" if site else ""
                yield f"{name} was compiled {len(function.repeats)} times{at}, because of {cause}"

    def _tuned(self, function: Function) -> str | None:
        tunings = {listing: tuning for listing in function.listings if (tuning := listing.invocation.tuning)}
        winner = next((listing for listing in reversed(tunings) if tunings[listing].chosen), None)
        if winner is None:
            return next(iter(doubts(function.listings, function.listings)), None)
        won = tunings[winner]
        rivals = [tuning for tuning in tunings.values() if tuning.id == won.id]
        text = f"Of {counted(len(rivals), 'config')}, the autotuner chose {self.label(winner)}"
        if not won.seconds:
            return text
        slowest = max(tuning.seconds or 0 for tuning in rivals) / won.seconds
        return f"{text}, which took {duration(won.seconds)}" + (
            f". The slowest took {slowest:.1f} times that" if slowest > 1 else ""
        )

    def label(self, listing: Listing) -> str:
        name = shortened(listing.name, _LONGEST_NAME)
        return f"{self.numbers[listing]} ({name})" if len(self.numbers) > 1 else name

    def setting(self) -> str:
        """What follows the label of the main compile."""
        found = self._main.figures
        return (f" on {found.device}" if found.device else "") + (f", for {found.unit}" if found.unit else "")

    def facts(self, most: int, *, with_text: bool = True) -> dict[str, list[str]]:
        """Of the main compile. `most` is the number of lines for each. `with_text` quotes the user's lines."""
        found = self._main.figures
        files = SourceFiles(opened(self.summary.main)) if found.lines and with_text else None
        facts = {
            "work": [_work(found.cost, found.bounds)],
            "time": [_time(found)],
            "memory": [_memory(found)],
            "kernel": list(map(_kernel, found.kernels[:most])),
            "sent": [_communication(found), *map(_exchange, found.exchanges[:most])] if found.exchanges else [],
            f"{found.measure} by line": [_line(line, files) for line in found.lines[:most]],
            "passes": [f"{step.id} {step.name}: {step.effect}" for step in self.summary.passes],
        }
        return {label: list(filter(None, texts)) for label, texts in facts.items() if any(texts)}

    @property
    def _main(self) -> Look:
        return self.summary.looks[self.summary.main]

    def place(self, entry: Entry) -> str:
        """The user's line, or else the compile."""
        source = entry.finding.source
        return os.path.basename(source) if source else f"in {self.label(entry.listing)}"

    def extent(self, entry: Entry) -> str:
        parts = [entry.finding.size, f"and {entry.instances - 1} more like it" if entry.instances > 1 else ""]
        is_plain = entry.listing is self.summary.main or entry.compiles > 1 or entry.finding.rule == recompiled.NAME
        if entry.finding.source and not is_plain:
            parts.append(f"in {self.label(entry.listing)}")
        return ", ".join(filter(None, parts))

    def message(self, entry: Entry) -> str:
        finding = entry.finding
        return " ".join(filter(None, [f"{finding.message.removesuffix('.')}.", finding.caveat]))

    def command(self, entry: Entry, path: Path | None = None) -> str:
        """`path` stands in for the recording's."""
        name, *words = entry.finding.more or ("check",)
        is_one_of_several = len(self.numbers) > 1 and name != "list"
        module = ["--module", str(self.numbers[entry.listing])] if is_one_of_several else []
        return command("irlens", name, *filter(None, [path or self.path]), *words, *module)

    def verdict(self) -> str:
        summary = self.summary
        looks = list(summary.looks.values())
        if summary.faults or summary.gains:
            findings = counted(len(summary.faults), "finding") if summary.faults else "No findings"
            return f"{findings} and {counted(len(summary.gains), 'hint')}."
        if not any(look.is_checked for look in looks) and summary.scope.complete:
            return "No rule and no hint applies to this IR."
        is_whole = summary.scope.complete and not any(look.unseen for look in looks)
        return "No findings and no hints" + ("." if is_whole else " in what could be seen.")

    def gaps(self, scope: Scope, most: int) -> list[str]:
        """Without that a compile did not end, which `troubles` has said."""
        unfinished = (listing for listing in self.summary.looks if not listing.has_succeeded)
        said = {
            gap
            for listing in unfinished
            if self.summary.looks[listing].is_read
            for gap in of_ending(opened(listing)).missing
        }
        return list(
            scope_report.gaps(replace(scope, missing=tuple(gap for gap in scope.missing if gap not in said)), most)
        )

    def blind_spots(self) -> Iterator[str]:
        skipped = len(self.summary.listings) - len(self.summary.looks)
        if skipped:
            yield f"Looked into {len(self.summary.looks)} of the compiles. `irlens check` takes all."
        unseen = self._main.unseen
        for reason, names in grouped(unseen, unseen.__getitem__).items() if self._main.scope.complete else ():
            yield f"Not looked for, since {reason}: {listed(names, 4)}."


def _work(cost: Cost, bounds: Mapping[str, Claim]) -> str:
    parts = [] if cost.flops is None else [f"computes {qualified(metric(cost.flops, 'FLOP'), bounds['flops'])}"]
    parts += [] if cost.bytes is None else [f"moves {qualified(size(cost.bytes), bounds['bytes'])}"]
    return " and ".join(parts)


def _time(found: Figures) -> str:
    _, _, seconds, floor = found.cost
    parts = [f"took {duration(seconds)} in ops"] if seconds else []
    if floor:
        claim = found.bounds["floor_seconds"]
        share = f" ({floor / seconds:.0%} of that)" if seconds and claim == "exact" else ""
        parts.append(f"the floor at the device's peak rates is {qualified(duration(floor), claim)}{share}")
    return "; ".join(parts)


def _memory(found: Figures) -> str:
    reserved, limit, estimated, is_on_chip = found.memory
    if not reserved:
        return ""
    text = f"needs about {size(reserved)}" if estimated else f"reserves {size(reserved)}"
    where = " on the chip" if is_on_chip else ""
    return text + where + (f", {percent(reserved / limit)} of the {size(limit)} that there is" if limit else "")


def _kernel(kernel: Kernel) -> str:
    parts = [] if kernel.registers is None else [f"{kernel.registers} registers"]
    parts += [f"{kernel.spill_bytes:,} B spilled"] if kernel.spill_bytes else []
    if kernel.blocks_per_sm is not None:
        parts.append(f"{counted(kernel.blocks_per_sm, 'block')} at a time on a core, limited by {kernel.limited_by}")
    return f"{shortened(kernel.name, _LONGEST_NAME)}: {', '.join(parts)}" if parts else ""


def _communication(found: Figures) -> str:
    amount = "" if found.communicated is None else f"{size(found.communicated)} in "
    return f"{'' if found.are_exchanges_exact else 'at least '}{amount}{counted(found.collectives, 'collective')}"


def _exchange(exchange: Exchange) -> str:
    purpose = f" for `{exchange.serves}`" if exchange.serves else ""
    place = f" at {os.path.basename(exchange.source)}" if exchange.source else ""
    return f"{size(exchange.bytes)} in {exchange.executions} x {exchange.op}{purpose}{place}"


def _line(line: Line, files: SourceFiles | None) -> str:
    """With its text, if the file at hand is known to be the one that ran."""
    _, _, seconds, floor = line.cost
    took = f" {duration(seconds)}" + (f" (floor {duration(floor)})" if floor else "") if seconds else ""
    start = f"{line.share:.0%}{took} {line.kind}"
    if line.source is None:
        return f"{start} with no source line"
    quoted = files.line(line.source) if files else None
    return f"{start} at {os.path.basename(line.source)}" + (f"  {quoted.text}" if quoted and quoted.is_checked else "")
