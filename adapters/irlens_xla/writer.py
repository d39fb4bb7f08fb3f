"""The writer of an XLA compile, whose level can fall short of the one that was asked for."""

from __future__ import annotations

from irlens.plugin import CompileWriter, Level, Settings, warn
from irlens_xla import internals


class XlaWriter(CompileWriter):
    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings, name, "xla", process=internals.process()[0])
        self.module_name = name
        self.set_level(self.level)

    def fall_back(self, level: Level) -> None:
        """Change the level, and write the manifest now.

        If the process dies, the reader needs the level to read the raw files.
        """
        self.set_level(level)
        self.finish("incomplete")

    def go_untimed(self, level: Level, reason: str) -> None:
        self.fall_back(level)
        warn("not-timed", f"{reason}, so {self.module_name} is recorded at level {level}, with no durations.")
