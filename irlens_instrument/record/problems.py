"""How recording reports trouble: one warning with a slug, and never an exception in the user's compile."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from irlens_instrument.errors import describe, raised_at
from irlens_instrument.phrases import printable
from irlens_instrument.record import signals

_given: set[tuple[str, str]] = set()


class _Faults(threading.local):
    count = 0


faults = _Faults()
"""How many exceptions `guarded` has caught on this thread."""


class IrlensWarning(UserWarning):
    """Something was not recorded. `docs/troubleshooting.md` explains each slug."""

    slug: str = ""


def warn(slug: str, message: str, *, about: str = "") -> None:
    """Warn, once for each `slug` and `about` until `reset_warnings`."""
    if (slug, about) in _given:
        return
    _given.add((slug, about))
    warning = IrlensWarning(f"irlens: {printable(message)} [{slug}]")
    warning.slug = slug
    try:
        warnings.warn_explicit(warning, IrlensWarning, "irlens", 0, "irlens")
    except Exception:
        # Under `-W error` a warning is raised, and that must not fail a compile.
        with suppress(Exception):
            print(warning, file=sys.stderr)


def was_warned(slug: str) -> bool:
    return any(given == slug for given, _ in list(_given))


def reset_warnings() -> None:
    """Allow each warning to be given again. A new block does this."""
    _given.clear()


def _report_fault(what: str, error: Exception) -> None:
    faults.count += 1
    cause = f"{describe(error)[:500]}, at {raised_at(error)}"
    warn("internal-error", f"could not {what}: {cause}. The compile itself is not affected.")


@contextmanager
def guarded(what: str, report: Callable[[str, Exception], None] = _report_fault) -> Iterator[None]:
    """Turn a fault in the enclosed part of irlens, or of an adapter, into a warning."""
    with signals.deferred():
        try:
            yield
        except Exception as error:
            report(what, error)
