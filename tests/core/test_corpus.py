"""Third-party HLO, with the results that XLA's parser and AMD's IRLens script give for it."""

import json
import tarfile
from collections import Counter

import pytest

from irlens_instrument.ir.hlo.syntax.module import HloModule
from support import cli, cli_json

pytestmark = [pytest.mark.corpus, pytest.mark.slow]


def test_every_file_is_read_and_agrees_with_xlas_parser(corpus):
    expected = json.loads((corpus / "hlo" / "expected.json").read_text())
    for path in sorted(set((corpus / "hlo").iterdir()) - {corpus / "hlo" / "expected.json"}):
        skeleton = cli_json("skeleton", path)
        assert skeleton["tree"] and not skeleton["warnings"], path.name
        if known := expected.pop(path.name, None):
            executed = Counter()
            for op, count in skeleton["communication"]["by_op"].items():
                executed[op.removesuffix("-start")] += count
            assert executed == known["executed"], path.name
            assert len(skeleton["loops"]) == known["loops"]
            assert sorted(loop["trips"] for loop in skeleton["loops"] if loop["trips"]) == known["known_trips"]
            assert known.get("computation_ops") in (None, skeleton["computation"]["total"])
            # XLA's parser makes up a computation for each `reduce-scatter-start`.
            implied = path.read_text().count(" reduce-scatter-start(")
            assert len(HloModule(path.read_text()).computations) + implied == known["computations"]
    assert not expected


@pytest.mark.parametrize("name", ["amd_maxtext_bf16_dp1", "amd_maxtext_bf16_dp2"])
def test_the_output_is_that_of_amds_script(corpus, name):
    golden = (corpus / "skeletons" / f"{name}.communication.txt").read_text()
    assert cli(corpus / "hlo" / f"{name}.txt", "--op", "communication").out == golden


def test_pseudo_hlo_shows_its_loops_and_collectives(corpus):
    skeleton = cli_json("skeleton", corpus / "hlo" / "pseudo_hlo.txt")
    assert (len(skeleton["loops"]), skeleton["communication"]["total"]) == (2, 4)


def test_the_amd_pair_differs_in_its_all_reduces(corpus):
    pair = [corpus / "hlo" / f"amd_maxtext_bf16_dp{n}.txt" for n in (1, 2)]
    rows = cli_json("compare", *pair, code=1)["collectives"]
    assert [(row["op"], row["counts"]) for row in rows if len(set(row["counts"])) > 1] == [("all-reduce", [11, 22])]
    diff = cli_json("diff", *pair)
    assert 1000 < diff["added"] + diff["removed"] <= 2500


def test_the_blocks_on_an_sm_are_those_that_an_h100s_driver_gave(corpus):
    with tarfile.open(corpus / "h100" / "triton_tuned.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(".")
    kernels = [cli_json("cost", "triton_tuned", "--module", number)["kernel"] for number in range(1, 6)]
    assert [(kernel["registers"], kernel["blocks_per_sm"]) for kernel in kernels] == [
        (60, 8),
        (205, 2),
        (184, 1),
        (255, 1),
        (255, 0),
    ]
