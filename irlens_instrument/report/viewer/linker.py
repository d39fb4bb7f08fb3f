"""Joining JavaScript modules into one script, since a page that is one file has nowhere to import from.

It reads the two forms that the viewer uses: `import { a, b as c } from "./path.js";`, and `export` before the
declaration of a function, a class or a constant.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from graphlib import TopologicalSorter

_IMPORT = re.compile(r'^import \{([\w\s,]*)\} from "(\.[\w./-]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|class|const) (\w+))", re.MULTILINE)
_UNSUPPORTED = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
# Comments with lines of their own, and indentation, are a third of the source. No string there spans lines.
_FOR_READERS = re.compile(r"^ *(?://[^\n]*\n|/\*\*(?:(?!\*/).)*\*/\n)|^ +", re.MULTILINE | re.DOTALL)


def link(entry: str, read: Callable[[str], str]) -> str:
    """Each module runs once, in a scope of its own, after those that it imports. A cycle is a `ValueError`."""
    sources: dict[str, str] = {}
    imports: dict[str, list[str]] = {}
    pending = [entry]
    for path in pending:
        if path not in sources:
            sources[path] = read(path)
            imports[path] = [_resolved(path, target) for _, target in _IMPORT.findall(sources[path])]
            pending += imports[path]
    modules = (_wrapped(path, sources[path]) for path in TopologicalSorter(imports).static_order())
    return "const $modules = {};\n" + "".join(modules)


def _resolved(importer: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), target))


def _wrapped(path: str, source: str) -> str:
    def binding(statement: re.Match[str]) -> str:
        return f'const {{{statement[1].replace(" as ", ": ")}}} = $modules["{_resolved(path, statement[2])}"];'

    body = _EXPORT.sub("", _IMPORT.sub(binding, source))
    if statement := _UNSUPPORTED.search(body):
        raise ValueError(f"{path}: cannot link `{statement[0]}`")
    exports = ", ".join(_EXPORT.findall(source))
    body = _FOR_READERS.sub("", body)
    return f'$modules["{path}"] = await (async () => {{\n{body}return {{ {exports} }};\n}})();\n'
