"""The page of a recording in which an autotuner chose."""

import tarfile
from pathlib import Path

from support import DATA


def test_the_page_opens_on_the_winner_and_a_discarded_config_has_no_findings(view):
    with tarfile.open(DATA / "tuning" / "triton_tuned.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(".")
    viewer = view(Path("triton_tuned").resolve())
    options = ["1  product (discarded, 0.4 ms)", "2  product (chosen, 0.25 ms)", "3  product (failed)"]
    assert [label.partition(" · ")[0] for label in viewer.texts("#compile option")] == options
    assert viewer["#compile"].input_value() == "2"
    viewer.visit(compile="3", tab="findings")
    assert viewer.texts("#findings-tab .finding") == []
    assert "The autotuner discarded this config" in viewer.text("#findings-tab")
