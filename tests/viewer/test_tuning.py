"""The page of a recording in which an autotuner chose."""


def test_the_page_opens_on_the_winner_and_a_discarded_config_has_no_findings(view, tuned_recording):
    viewer = view(tuned_recording)
    options = ["1  product (discarded, 0.4 ms)", "2  product (chosen, 0.25 ms)", "3  product (failed)"]
    assert [label.partition(" · ")[0] for label in viewer.texts("#compile option")] == options
    assert viewer["#compile"].input_value() == "2"
    viewer.visit(compile="3", tab="findings")
    assert viewer.texts("#findings-tab .finding") == []
    assert "The autotuner discarded this config" in viewer.text("#findings-tab")
