import pytest

from irlens_instrument.sizes import parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("0", 0), ("1_000", 1000), ("2MB", 2 * 10**6), (" 1.5 GiB", 3 << 29), ("1e9", 10**9), ("4.35k", 4350), ("7b", 7)],
)
def test_a_size_is_read_as_people_type_it(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "lots", "-1", "1,5GB", "2 PB", "_", "9" * 5000])
def test_anything_else_is_no_size(text):
    assert parse_size(text) is None
