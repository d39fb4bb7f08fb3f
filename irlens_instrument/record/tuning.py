"""Telling the dumps of an autotuner's configs how each of them fared."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from irlens_instrument.credentials import concealed, concealed_spelling, digest
from irlens_instrument.errors import describe
from irlens_instrument.record.spelling import concealer, credentials_in, spelled
from irlens_instrument.record.writer import CompileWriter

_LONGEST_ERROR = 500
_TELLING_LINE = re.compile(r"\b(?:error|fatal)\b", re.IGNORECASE)
_ARRAY = re.compile(r"\[(?:[\d\s.,e+\[\]-]|nan|inf){100,}")


class Tuning:
    """One run of an autotuner: some configs of one kernel, measured for one key. Each report is on disk at once."""

    def __init__(self, key: Mapping[str, object] | None = None, arguments: Mapping[str, object] | None = None) -> None:
        """`key` is what it tunes for. Credentials in it and in the call's `arguments` are kept out of errors."""
        self._id = os.urandom(6).hex()
        self._key = " ".join(f"{name}={spelled(value, name)}" for name, value in (key or {}).items())
        self._arguments = {**(arguments or {}), **(key or {})}
        self._measurements: list[tuple[CompileWriter | None, dict[str, Any]]] = []

    def add(
        self,
        writer: CompileWriter | None,
        config: Mapping[str, Any],
        *,
        seconds: float | None = None,
        error: BaseException | str | None = None,
        chosen: bool | None = None,
    ) -> int:
        """Report a config to the dump of its compile, if it has one. Returns the number that `choose` takes.

        `chosen` is False for a config that the autotuner has already given up, and None while that is open.
        """
        if seconds == math.inf:
            error = error or "the autotuner gave it an infinite time"
        is_measured = seconds is not None and math.isfinite(seconds)
        measurement = {
            "id": self._id,
            "key": self._key or None,
            "config": concealed(config),
            "seconds": seconds if is_measured else None,
            "chosen": chosen,
            "error": None if error is None else self._summary(error, config),
        }
        self._measurements.append((writer, measurement))
        if writer:
            writer.keep_measurement(measurement)
        return len(self._measurements) - 1

    def choose(self, winner: int | None) -> None:
        """End the tuning, and discard every other config. None says that all of them failed."""
        for number, (writer, measurement) in enumerate(self._measurements):
            is_winner = number == winner
            if measurement["chosen"] is not is_winner:
                measurement["chosen"] = is_winner
                if writer:
                    writer.keep_measurement(measurement)

    def _summary(self, error: BaseException | str, config: Mapping[str, Any]) -> str:
        """One line, without credentials, and without the arrays that a failed validation prints."""
        text = error if isinstance(error, str) else describe(error)
        arguments = {**self._arguments, **config}
        for credential in credentials_in(arguments):
            text = re.sub(rf"(?<!\w){re.escape(credential)}(?!\w)", digest(credential), text)
        # It may also quote a symbol, whose name has them in another spelling.
        text = concealer(arguments)(text)
        lines = _ARRAY.sub("[...]", text).splitlines()
        if sum(map(len, lines)) > _LONGEST_ERROR:
            lines = [*lines[:2], *filter(_TELLING_LINE.search, lines[2:])]
        # The name of an exception, such as `KeyError`, is not that of a field which holds a credential.
        first_word, _, message = " ".join(" ".join(lines).split()).partition(" ")
        if not re.fullmatch(r"[A-Za-z.]+:", first_word):
            first_word, message = "", f"{first_word} {message}"
        summary = f"{first_word} {concealed_spelling(message)}".strip()
        return summary if len(summary) <= _LONGEST_ERROR else summary[:_LONGEST_ERROR] + "..."
