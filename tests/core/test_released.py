"""What programs that were written for release 0.1 depend on. Never edit `released_0.1.json`."""

import json
import textwrap
from pathlib import Path

import pytest

import irlens
import surface
from support import DATA, manifest, script

RELEASED = json.loads((DATA / "released_0.1.json").read_text())


@pytest.mark.parametrize("part", RELEASED)
def test_every_released_flag_json_key_exit_status_and_python_name_is_still_there(part, dump):
    for name in surface.DUMPS:
        Path(name).symlink_to(dump(name))
    assert sorted(set(RELEASED[part]) - set(surface.PARTS[part]())) == []


@pytest.fixture
def old_adapter(tmp_path):
    """It subclasses the protocol, has `forget`, and edits the manifest as a dictionary."""
    site = tmp_path / "site"
    (site / "old-1.dist-info").mkdir(parents=True)
    (site / "old-1.dist-info" / "METADATA").write_text("Name: old\nVersion: 1\n")
    (site / "old-1.dist-info" / "entry_points.txt").write_text("[irlens.adapters]\nold = irlens_old:Old\n")
    (site / "old.py").write_text("cache = {'warm'}\ndef build(text):\n    return text\n")
    adapter = """
        import old
        from irlens_instrument.dumps.passes import Pass
        from irlens_instrument.dumps.snapshot import Snapshot
        from irlens_instrument.record.adapters import Adapter
        from irlens_instrument.record.blocks import block_for
        from irlens_instrument.record.patching import patched
        from irlens_instrument.record.writer import CompileWriter

        class Old(Adapter):
            def attach(self, hooks):
                hooks.enter_context(patched(old, "build", self.build, parameters=("text",)))

            def forget(self, block):
                old.cache.clear()

            def build(self, original, text):
                block, before = block_for("main"), Snapshot("", text)
                writer = CompileWriter(block.settings, "main", "old", ".py", 0)
                writer.fields["versions"]["old"] = "1"
                writer.fields |= {"target": "abacus", "mine": 7}
                block.open(writer, before, ".in")
                writer.add(Pass("tirx.Filter", before, Snapshot("", "def host(): pass"), follows="0"))
                writer.add(Pass("tirx.Filter", before, Snapshot("", "def device(): pass"), follows="0"))
                writer.artifact("out.c", "int x;", is_code=True)
                writer.finish("complete")
    """
    (site / "irlens_old.py").write_text(textwrap.dedent(adapter))
    return {"PYTHONPATH": site}


def test_an_adapter_for_that_release_records_as_it_did(old_adapter, tmp_path):
    program = "import irlens, old\nwith irlens.trace('d'):\n    print(old.cache)\n    old.build('def f(): pass')"
    result = script(program, tmp_path, **old_adapter)
    assert (result.out, result.err) == ("set()\n", "")
    (compile,) = irlens.load("d").compiles
    assert [manifest(compile)[key] for key in ("versions", "target", "mine")] == [{"old": "1"}, "abacus", 7]
    assert [(each.name, each.branch) for each in compile.passes] == [("Filter", "host"), ("Filter", "device")]
    assert {"00_frontend.in", "01_Filter.py"} <= {path.name for path in compile.path.iterdir()}
    assert list(compile.code) == ["out.c"]


def test_the_released_variables_still_configure_recording(tmp_path):
    variables = {
        "ONLY": "ma*",
        "LEVEL": "changed",
        "RECOMPILE": "0",
        "CONSTANTS": "1",
        "RANKS": "0,3",
        "MAX_BYTES": "2MB",
    }
    program = """
        from irlens_instrument.record.blocks import block_for
        s = block_for("main").settings
        print(s.only, s.level, s.recompile, s.constants, s.level_for(3), s.level_for(1), s.max_bytes)
    """
    result = script(program, tmp_path, IRLENS_DUMP="d", **{f"IRLENS_{k}": v for k, v in variables.items()})
    assert result.out == "ma* changed False True changed final 2000000\n"
