"""A compiler's messages on stderr, for an adapter to put into the logs of its passes."""

from __future__ import annotations

from irlens_instrument.dumps import layout
from irlens_instrument.record import stderr
from irlens_instrument.record.writer import CompileWriter


class Stderr:
    """A copy of what reaches descriptor 2 during one compile. The user still sees it all."""

    AMBIGUOUS = "(perhaps from another thread's compile) "
    """The prefix of a message that came while several compiles ran."""
    prepare = staticmethod(stderr.prepare)
    unheard = staticmethod(stderr.unheard)

    def __init__(self, writer: CompileWriter) -> None:
        self._writer = writer
        self._listener: stderr.Listener | None = None
        self.pieces: list[stderr.Heard] = []
        """The text that was last taken, as it came: each piece has its `time` and its `text`."""
        self.prepare()

    @property
    def is_shared(self) -> bool:
        """Whether another thread was compiling too when the text that was last taken came."""
        return any(piece.is_shared for piece in self.pieces)

    def listen(self, guard: stderr.DumpGuard | None = None) -> bool:
        """Once the dump is open. False if stderr cannot be read.

        If the process dies, what was not yet taken becomes the running pass's log.
        """
        self._listener = stderr.Listener(self._writer.directory / layout.CRASH_LOG, guard)
        return not self._listener.note

    def take(self) -> str:
        """What has come since the last call."""
        self.pieces = self._listener.drain() if self._listener else []
        return "".join(piece.text for piece in self.pieces)

    def close(self) -> str:
        listener, self._listener = self._listener, None
        self.pieces = listener.close() if listener else []
        self._writer.note(listener.note if listener else None)
        return "".join(piece.text for piece in self.pieces)


def mlir_log(text: str, *, is_failure: bool = False, is_shared: bool = False) -> str:
    """The diagnostics of MLIR and the aborts of LLVM in a text, as a pass's log. Any IR in it is left out."""
    if not text:
        return ""
    from irlens_instrument.compilers.mlir.diagnostics import output_of

    output = output_of(text)
    doubted = tuple((kind, Stderr.AMBIGUOUS + message) for kind, message in output.messages)
    return (output._replace(messages=doubted) if is_shared else output).log(is_failure=is_failure)
