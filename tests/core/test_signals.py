"""The program's signal handlers, while irlens does its own work."""

import signal

import pytest

from irlens_instrument.record.problems import guarded
from support import script


def test_what_a_handler_raises_reaches_the_program_once_irlens_is_done():
    def expire(*_):
        raise TimeoutError

    done, earlier = [], signal.signal(signal.SIGUSR1, expire)
    try:
        with pytest.raises(TimeoutError), guarded("work"):
            with guarded("do a part of it"):
                signal.raise_signal(signal.SIGUSR1)
            done.append(True)
        assert (done, signal.getsignal(signal.SIGUSR1)) == ([True], expire)
    finally:
        signal.signal(signal.SIGUSR1, earlier)


def test_a_signal_at_any_call_is_neither_lost_nor_the_loss_of_a_later_one(tmp_path):
    program = """
        import itertools, signal, sys
        from irlens_instrument.record.problems import guarded
        def expire(*_):
            raise TimeoutError
        def is_raised(send_at=None):
            calls = itertools.count()
            def send(frame, event, _):
                if event in ("call", "c_return") and next(calls) == send_at:
                    sent.append(send_at)
                    signal.raise_signal(signal.SIGUSR1)
            try:
                sys.setprofile(send)
                with guarded("work"):
                    if send_at is None:
                        signal.raise_signal(signal.SIGUSR1)
                sys.setprofile(None)
            except TimeoutError:
                return True
        sent, numbers = [], (signal.SIGUSR1, signal.SIGUSR2)
        for number in numbers:
            signal.signal(number, expire)
        assert is_raised()
        for send_at in itertools.count():
            if not is_raised(send_at):
                break
            assert is_raised() and all(signal.getsignal(number) is expire for number in numbers)
        # It ended because there was no later call, and not at a signal that was lost.
        assert send_at == len(sent) > 100
    """
    assert script(program, tmp_path).err == ""


def test_a_handler_that_a_library_put_in_front_of_pythons_stays(tmp_path):
    program = """
        import faulthandler, signal
        from irlens_instrument.record.problems import guarded
        signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
        faulthandler.register(signal.SIGUSR1, chain=True)
        with guarded("work"):
            pass
        signal.raise_signal(signal.SIGUSR1)
    """
    result = script(program, tmp_path)
    assert result.out == "handled\n" and "most recent call first" in result.err
