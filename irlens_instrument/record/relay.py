"""The process that passes the program's stderr on while irlens listens to it. `stderr.py` starts it.

It is a process, so that it outlives an abort and needs no GIL. The first compile waits for it to start, so it
imports nothing of irlens, and the C modules behind `socket` and `signal`, which would double that time.

A request has an entry for each listener: where to leave what was heard should the program die, and the fields of its
`DumpGuard`. An empty list ends the listening.

With the request may come a new pipe, and the descriptor that its text is meant for. The reply is
what has come through that pipe since the last request, as a list of `(time, bytes)`.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import marshal
import os
import select
import sys
import time

_CONTROL = 3
_WHOLE_PIPE = 1 << 20
_SOURCE_TRACE = (b"=== Source Location Trace", b"external/", b"third_party/")
_OWN_WARNING = b"irlens: "
_MOST_KEPT = 16 << 20
"""The most bytes that are kept between two requests. The rest is only passed on."""


class Relay:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._routes: dict[int, int] = {}
        """From each pipe to its real stderr. A child of the program can hold one long after the compile."""
        self._current: int | None = None
        self._listeners: list[tuple[bytes, ...]] = []
        self._heard: list[tuple[float, bytes]] = []
        self._kept = 0

    def serve(self) -> None:
        requests = [_CONTROL]
        while requests or self._routes:
            ready = select.select([*self._routes, *requests], [], [])[0]
            for pipe in self._routes.keys() & ready:
                self._pass_on(pipe)
            if _CONTROL in ready and not self._answer():
                self._tidy_after_death()
                requests = []

    def _answer(self) -> bool:
        """False once the program is gone."""
        try:
            request, attachments, _, _ = self._control.recvmsg(1 << 16, socket.CMSG_SPACE(8))
            if self._current is not None:
                self._pass_on(self._current)
            if not request:
                return False
            self._listeners = marshal.loads(request)
            if attachments:
                self._current, real = memoryview(attachments[0][2]).cast("i")
                self._routes[self._current] = real
                os.set_blocking(self._current, False)
            elif not self._listeners:
                self._current = None
            self._control.sendall(marshal.dumps(self._heard))
        except OSError:
            return False
        self._heard, self._kept = [], 0
        return True

    def _pass_on(self, pipe: int) -> None:
        try:
            data = os.read(pipe, _WHOLE_PIPE)
        except BlockingIOError:
            return
        if data:
            if pipe == self._current and self._kept < _MOST_KEPT:
                self._heard.append((time.time(), data))
                self._kept += len(data)
            _write(self._routes[pipe], self._programs_own(data))
            return
        if pipe == self._current:
            # Before stderr closes, which is how whoever ran the program learns that it is over.
            self._tidy_after_death()
        os.close(self._routes.pop(pipe))
        os.close(pipe)

    def _programs_own(self, data: bytes) -> bytes:
        """Without the messages about irlens's own dumps. One may end with XLA's source lines, and an empty line."""
        dumps = [directory for _, directory, _, _ in self._listeners if directory and directory in data]
        if not dumps:
            return data
        kept, is_ours = [], False
        for line in data.splitlines(keepends=True):
            goes_on = line.isspace() or line.startswith(_SOURCE_TRACE)
            is_about_dump = any(directory in line for directory in dumps) and _OWN_WARNING not in line
            is_ours = is_about_dump or (is_ours and goes_on)
            if not is_ours:
                kept.append(line)
        return b"".join(kept)

    def _tidy_after_death(self) -> None:
        for crash_log, directory, harmless, heir in self._listeners:
            try:
                if directory:
                    _clear_out(directory, harmless, heir)
                if self._heard:
                    with open(crash_log, "wb") as file:
                        file.writelines(data for _, data in self._heard)
            except OSError:
                continue
        self._current, self._listeners = None, []


def _clear_out(directory: bytes, harmless: bytes, heir: bytes) -> None:
    import re
    import shutil

    for folder, _, names in os.walk(directory):
        for name in names:
            if re.search(harmless, name):
                continue
            path = os.path.join(folder, name)
            try:
                if heir:
                    target = os.path.join(heir, os.path.relpath(path, directory))
                    os.makedirs(os.path.dirname(target), exist_ok=True)
                    shutil.copyfile(path, target)
            finally:
                os.unlink(path)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError:
            return


def main() -> None:
    # A signal to the whole job must not end this before the program has said its last. It ends when the program does.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    os.setsid()
    os.chdir("/")
    os.dup2(int(sys.argv[1]), _CONTROL)
    for descriptor in map(int, os.listdir("/dev/fd")):
        os.closerange(max(descriptor, _CONTROL + 1), descriptor + 1)
    Relay(socket.socket(fileno=_CONTROL)).serve()


if __name__ == "__main__":
    main()
