"""What the manual has shown, and so programs depend on. `surface.py` took `documented.json` from commit bf9c8fe."""

import json
from pathlib import Path

import pytest

import surface
from support import DATA, script

RELEASED = json.loads((DATA / "documented.json").read_text())


@pytest.mark.filterwarnings("ignore::irlens.IrlensWarning")
@pytest.mark.parametrize("part", RELEASED)
def test_every_documented_flag_json_key_exit_status_and_python_name_is_still_there(part, dump):
    for name in surface.DUMPS:
        Path(name).symlink_to(dump(name))
    assert sorted(set(RELEASED[part]) - set(surface.PARTS[part]())) == []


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
        from irlens.plugin import block_for
        s = block_for("main").settings
        print(s.only, s.level, s.recompile, s.constants, s.level_for(3), s.level_for(1), s.max_bytes)
    """
    result = script(program, tmp_path, IRLENS_DUMP="d", **{f"IRLENS_{k}": v for k, v in variables.items()})
    assert result.out == "ma* changed False True changed final 2000000\n"
