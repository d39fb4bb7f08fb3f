"""Inductor's cache keeps a graph with the source lines of the program that first compiled it, which may be another."""

from __future__ import annotations

import linecache
import re
import sys

from irlens.plugin import frames

STALE = "Inductor's cache had this graph from another program, or from an earlier text of this one, so it has no lines."
_COMMENT = re.compile(r"(?m)^ *+#.*? File: (.+?):(\d++) in \S*+(?: code: (.*))?.*\n")


def without_stale_lines(graph: str) -> str:
    """One line that this process does not have puts all of them in doubt."""
    modules = (vars(module) for module in list(sys.modules.values()) if type(module) is type(sys))
    loaded = {*(str(own.get("__file__")) for own in modules), *(frame.f_code.co_filename for frame in frames())}

    def is_current(file: str, number: str, code: str) -> bool:
        # A notebook's cell is in no module, and a graph's own code in no file.
        is_loaded = file in loaded or file in linecache.cache or file.startswith("<")
        return is_loaded and linecache.getline(file, int(number)).strip() in code

    places = dict.fromkeys(_COMMENT.findall(graph))
    return graph if all(is_current(*place) for place in places) else _COMMENT.sub("", graph)
