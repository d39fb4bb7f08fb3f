"""A compiler's messages on stderr, for an adapter to put into the logs of its passes."""

from __future__ import annotations

from collections.abc import Sequence

from irlens_instrument.dumps import layout
from irlens_instrument.record import stderr
from irlens_instrument.record.writer import CompileWriter


class Stderr:
    """A copy of what reaches descriptor 2 during one compile. The user still sees it all."""

    def __init__(self, writer: CompileWriter) -> None:
        self._writer = writer
        self._listener: stderr.Listener | None = None
        self.is_shared = False
        """Whether another thread was compiling too when the text that was last taken came."""
        stderr.prepare()

    def listen(self) -> None:
        """Once the dump is open. If the process dies, what was not yet taken becomes the running pass's log."""
        self._listener = stderr.Listener(self._writer.directory / layout.CRASH_LOG)

    def take(self) -> str:
        """What has come since the last call."""
        return self._joined(self._listener.drain() if self._listener else [])

    def close(self) -> str:
        listener, self._listener = self._listener, None
        self._writer.note(listener.note if listener else None)
        return self._joined(listener.close() if listener else [])

    def _joined(self, heard: Sequence[stderr.Heard]) -> str:
        self.is_shared = any(each.is_shared for each in heard)
        return "".join(each.text for each in heard)


def mlir_log(text: str, *, is_failure: bool = False, is_shared: bool = False) -> str:
    """The diagnostics of MLIR and the aborts of LLVM in a text, as a pass's log. Any IR in it is left out."""
    if not text:
        return ""
    from irlens_instrument.compilers.mlir.diagnostics import output_of

    output = output_of(text)
    doubted = tuple((kind, stderr.AMBIGUOUS + message) for kind, message in output.messages)
    return (output._replace(messages=doubted) if is_shared else output).log(is_failure=is_failure)
