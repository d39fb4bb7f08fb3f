"""Recording what Triton's autotuner measured, and what it chose. Nothing is written while it measures."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from irlens.plugin import Block, CompileWriter, PerThread, Tuning, block_for, guarded
from irlens_triton import description, internals

_MOST_CONFIGS = 1000


class _Benchmark:
    """What is seen while the autotuner measures one config."""

    def __init__(self) -> None:
        self.has_launched = False
        self.kernel: Any = None
        self.error: Exception | None = None
        self.postponed: list[Callable[[], None]] = []

    def first_launch(self, launch: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            self.kernel = launch(*args, **kwargs)
        except Exception as error:
            self.kernel, self.error = internals.kernel_of_failed_launch(error.__traceback__), error
            raise
        finally:
            self.has_launched = True
        return self.kernel

    def measure(self, do_bench: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The autotuner catches the error of a config that cannot run, and keeps only an infinite time."""
        try:
            return do_bench(*args, **kwargs)
        except Exception as error:
            self.error = error
            raise


class _Reported(NamedTuple):
    number: int
    writer: CompileWriter | None


class _Call:
    """One call of an autotuned function. Most find their config in its cache, and report nothing."""

    def __init__(self, tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tuner, self._args, self._kwargs = tuner, args, kwargs
        self._earlier = internals.state_of(tuner)
        self._tuning: Tuning | None = None
        self.reported: dict[Any, _Reported] = {}
        """By config."""

    @property
    def has_tuned(self) -> bool:
        return self._tuning is not None or internals.state_of(self.tuner) != self._earlier

    @property
    def arguments(self) -> dict[str, Any]:
        return internals.arguments_of(self.tuner, self._args, self._kwargs)

    @property
    def tuning(self) -> Tuning:
        self._tuning = self._tuning or Tuning(description.key_of(self.tuner, self.arguments), self.arguments)
        return self._tuning

    def times(self) -> dict[Any, Any]:
        """Of each config, if the autotuner still has them for this call's key."""
        return internals.times_of(self.tuner, self.arguments, self._earlier)

    def report(
        self, writer: CompileWriter | None, config: Any, time: Any, error: Exception | None, **fate: Any
    ) -> None:
        message = None if error is None else internals.message_of(error)
        seconds = None if error else internals.seconds_in(time)
        if message is None and writer and writer.header.status == "failed":
            message = writer.header.error
        number = self.tuning.add(writer, description.config_of(config), seconds=seconds, error=message, **fate)
        self.reported[config] = _Reported(number, writer)


class Autotuners:
    def __init__(self) -> None:
        self._configs: WeakKeyDictionary[Block, deque[CompileWriter]] = WeakKeyDictionary()
        self._unchosen: WeakSet[Any] = WeakSet()
        """The kernels whose newest dump does not say that an autotuner chose them."""
        self._call: PerThread[_Call | None] = PerThread(None)
        self._measuring: PerThread[_Benchmark | None] = PerThread(None)

    @contextmanager
    def attached(self) -> Iterator[None]:
        with internals.TUNED_LAUNCH.patched(self._launch), internals.BENCHMARK.patched(self._benchmark):
            yield

    def note_dump(self, block: Block, kernel: Any, writer: CompileWriter) -> None:
        """A kernel is measured after its compile has ended, and again for each key. It is None if that failed."""
        if kernel is not None:
            block.dumps[kernel] = writer
            self._unchosen.add(kernel)
        if writer.header.config is not None:
            self._configs.setdefault(block, deque(maxlen=_MOST_CONFIGS)).append(writer)

    @property
    def is_repeating_a_launch(self) -> bool:
        benchmark = self._measuring.value
        return benchmark is not None and benchmark.has_launched

    def outside_measuring(self, work: Callable[[], None]) -> None:
        """Do it now, or as soon as the autotuner has stopped its clock."""
        if benchmark := self._measuring.value:
            benchmark.postponed.append(work)
        else:
            work()

    def _launch(self, original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = _Call(tuner, args, kwargs)
        try:
            with self._call.set_to(call):
                kernel = original(tuner, *args, **kwargs)
        except Exception as error:
            with guarded("record an autotuner's choice"):
                self._conclude(call, internals.kernel_of_failed_launch(error.__traceback__), error)
            raise
        if call.has_tuned or internals.kernel_in(kernel) in self._unchosen:
            with guarded("record an autotuner's choice"):
                self._conclude(call, kernel, None)
        return kernel

    def _benchmark(self, original: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = self._call.value
        if call is None or call.tuner is not tuner or not internals.is_tritons_own(original):
            return original(tuner, *args, **kwargs)
        benchmark = _Benchmark()
        time, is_fatal = None, True
        try:
            with self._measuring.set_to(benchmark):
                time = original(internals.Watched(tuner, benchmark.first_launch, benchmark.measure), *args, **kwargs)
            is_fatal = False
        except Exception as error:
            benchmark.error = error
            raise
        finally:
            with guarded("record a config's time"):
                for work in benchmark.postponed:
                    work()
                self._report(call, kwargs["config"], benchmark, time, is_fatal)
            # Its traceback would keep the program's tensors alive until the next collection.
            benchmark.error = None
        return time

    def _report(self, call: _Call, config: Any, benchmark: _Benchmark, time: Any, is_fatal: bool) -> None:
        """A fatal error ends the program's call, so the autotuner has not discarded that config."""
        block = block_for(internals.function_of(call.tuner).__name__)
        if block is None or (is_fatal and benchmark.error is None):
            return
        writer = self._dump_of(block, call, config, benchmark.kernel)
        is_discarded = benchmark.error is not None and not is_fatal
        call.report(writer, config, time, benchmark.error, chosen=False if is_discarded else None)

    def _conclude(self, call: _Call, kernel: Any, error: Exception | None) -> None:
        """`kernel` is the one that the call ended by launching, and `error` what that raised."""
        kernel = internals.kernel_in(kernel)
        block = block_for(internals.function_of(call.tuner).__name__)
        config = internals.choice_of(call.tuner, call.arguments)
        is_news = call.has_tuned or kernel is None or kernel in self._unchosen
        if kernel is not None:
            self._unchosen.discard(kernel)
        if block is None or config is None or not is_news:
            return
        writer, times = self._dump_of(block, call, config, kernel), call.times()
        # If every config failed, Triton launches the first of them all the same.
        has_failed = error is not None and not internals.is_finite(times.get(config))
        if config not in call.reported or call.reported[config].writer is not writer:
            call.report(writer, config, times.get(config), error if has_failed else None)
        if writer:
            self._report_precompiled(block, call, writer, times)
        call.tuning.choose(None if has_failed else call.reported[config].number)

    def _report_precompiled(self, block: Block, call: _Call, winner: CompileWriter, times: dict[Any, Any]) -> None:
        """For the configs whose measuring was not seen, as when a warm-up compiled them and a cache has their times."""
        for config in [config for config in times if config not in call.reported]:
            for writer in self._unmeasured(block, call, config):
                if description.is_same_call(writer.header, winner.header):
                    call.report(writer, config, times[config], None, chosen=False)

    def _dump_of(self, block: Block, call: _Call, config: Any, kernel: Any) -> CompileWriter | None:
        kernel = internals.kernel_in(kernel)
        if kernel is not None:
            return block.dumps.get(kernel)
        candidates = self._unmeasured(block, call, config)
        return next((writer for writer in candidates if writer.header.status != "complete"), None)

    def _unmeasured(self, block: Block, call: _Call, config: Any) -> Iterator[CompileWriter]:
        """The dumps of a config that have no measurement yet, the newest first."""
        function, wanted = description.place_of(internals.function_of(call.tuner)), description.config_of(config)
        for writer in reversed(list(self._configs.get(block, ()))):
            header = writer.header
            if not header.tuning and header.config == wanted and (header.signature or {}).get("function") == function:
                yield writer
