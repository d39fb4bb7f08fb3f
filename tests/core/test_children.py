"""`bisect` leaves no process and no temporary directory behind, however it ends."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from irlens_instrument.rerun import supervisor
from irlens_instrument.rerun.children import Ending, run_child
from support import environment, script

# One stays in the command's group, one has a session of its own, and one is also an orphan with no variables.
LEAVES_CHILDREN = """
import os, subprocess, sys, time
plain = subprocess.Popen(["sleep", "600"])
own_session = subprocess.Popen(["sleep", "600"], start_new_session=True)
daemon = ["sh", "-c", "sleep 600 >/dev/null & echo $!"]
orphan = int(subprocess.check_output(daemon, start_new_session=True, env={"PATH": os.environ["PATH"]}))
with open("draft", "w") as file:
    print(os.getpid(), plain.pid, own_session.pid, orphan, file=file)
os.rename("draft", "pids")
time.sleep(float(sys.argv[1]))
"""

# Its C handler and its other child must outlive the call. The call is what `irlens.bisect` makes of a function.
CALLER = """
import faulthandler, os, signal, subprocess, sys
from irlens_instrument.api.reruns import bisect_command
from irlens_instrument.rerun.bisect.runs import Command
from irlens_instrument.rerun.termination import as_interrupt

faulthandler.register(signal.SIGQUIT)
other = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
with as_interrupt(then_die=True):
    bisect_command(Command([sys.executable, "leaves.py", sys.argv[1]]), "d", find_all=False, progress=print)
os.kill(os.getpid(), signal.SIGQUIT)
print(other.poll(), signal.getsignal(signal.SIGTERM).name)
"""


@pytest.fixture(autouse=True)
def _files():
    Path("leaves.py").write_text(LEAVES_CHILDREN)
    Path("caller.py").write_text(CALLER)
    Path("tmp").mkdir()


def default_signals():
    """A job in the background inherits some that are ignored."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def start(*arguments):
    variables = environment(TMPDIR=Path("tmp").absolute())
    process = subprocess.Popen([sys.executable, *arguments], env=variables, preexec_fn=default_signals)
    while not Path("pids").exists() and process.poll() is None:
        time.sleep(0.02)
    return process


def survivors():
    pids = list(map(int, Path("pids").read_text().split()))
    assert len(pids) == 4
    return list(filter(psutil.pid_exists, pids))


@pytest.mark.parametrize(("seconds", "limit", "status"), [("0", None, 0), ("600", 2, None)])
def test_nothing_outlives_a_run_that_ends_or_runs_out_of_time(seconds, limit, status):
    assert run_child([sys.executable, "leaves.py", seconds], environment(), Path("log"), limit) == Ending(status)
    assert survivors() == []


def test_a_child_that_ignores_sigterm_is_killed():
    command = ["sh", "-c", "trap '' TERM; sleep 600 & echo $!; exit 3"]
    assert run_child(command, environment(), Path("log")) == Ending(3)
    assert not psutil.pid_exists(int(Path("log").read_text()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP])
def test_nothing_outlives_the_command_when_it_gets_a_signal(number):
    process = start("-m", "irlens", "bisect", "leaves.py", "600")
    process.send_signal(number)
    assert (process.wait(), survivors(), os.listdir("tmp")) == (130, [], [])


def test_a_python_caller_still_dies_of_its_signal_and_leaves_nothing():
    process = start("caller.py", "600")
    process.terminate()
    assert (process.wait(), survivors(), os.listdir("tmp")) == (-signal.SIGTERM, [], [])


def test_nothing_outlives_an_irlens_that_is_killed_outright():
    process = start("-m", "irlens", "bisect", "leaves.py", "600")
    (watcher,) = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    while os.listdir("tmp") and watcher.is_running() and watcher.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.02)
    assert (survivors(), os.listdir("tmp")) == ([], [])


def test_a_python_caller_keeps_its_other_children_and_its_handlers(tmp_path):
    assert script(CALLER, tmp_path, "0").out.endswith("None SIG_DFL\n")
    assert survivors() == []


def test_where_orphans_cannot_be_adopted_they_are_known_by_their_variables(tmp_path):
    source = f"""
        import runpy, sys, os, time, psutil
        Family = runpy.run_path({supervisor.__file__!r})["Family"]
        sys.platform = "darwin"
        family = Family(["sh", "-c", "sleep 600 & echo $! > pid"], dict(os.environ))
        while family.status() is None:
            time.sleep(0.01)
        orphan = psutil.Process(int(open("pid").read()))
        assert orphan.ppid() != os.getpid()
        family.end()
        try:
            assert orphan.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            pass
    """
    script(source, tmp_path)
