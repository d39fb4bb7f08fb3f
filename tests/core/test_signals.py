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
