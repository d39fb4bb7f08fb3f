"""Strings that could be credentials become digests, by every road, and a change names only its field."""

import base64
import collections
import dataclasses
import enum
import functools
import random
import re
import string
import types

import pytest

from irlens_instrument.analysis.fields import changes, static_changes
from irlens_instrument.credentials import concealed, concealed_signature, concealed_spelling, digest
from irlens_instrument.record.spelling import spelled
from support import python

SHORT = "hunter2"
LONG = "FAKE_TOKEN_abc123"

Login = collections.namedtuple("Login", ["user", "password"])


@dataclasses.dataclass
class Config:
    inner: object = None
    apiKey: object = None
    quiet: object = dataclasses.field(default=None, repr=False)


class Text(str):
    def __repr__(self):
        pytest.fail("the program's code ran")

    __str__ = __repr__


class Keys(enum.StrEnum):
    HUB = LONG


class FrozenDict:
    __slots__ = ("_dict", "_hash")

    def __init__(self, **items):
        self._dict = items


class Compared:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def __eq__(self, other):
        return vars(self) == vars(other)


@pytest.mark.parametrize(
    "value",
    [
        LONG,
        LONG.encode(),
        bytearray(LONG.encode()),
        Text(LONG),
        Keys.HUB,
        Config(apiKey=SHORT),
        Config(apiKey=Text(SHORT)),
        Config(apiKey=[SHORT, (SHORT.encode(),), {SHORT: {SHORT}}]),
        Config(quiet=SHORT),
        Config(Config(Config(Config(Config(Login("me", SHORT)))))),
        {LONG: 1},
        {"Authorization": SHORT},
        collections.OrderedDict(HF_TOKEN=SHORT),
        FrozenDict(secrets=FrozenDict(hub=SHORT)),
        frozenset([LONG]),
        (("password", SHORT), ("width", 1)),
        ["run", "--token", SHORT],
        f"a:{SHORT}@h",
        f"postgres://me:{SHORT}@db/runs",
        f"pwd={SHORT}",
        "correct_horse_battery_staple",
        functools.partial(print, token=SHORT),
        types.SimpleNamespace(dbpassword=SHORT),
        Compared(access_key_id=SHORT),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_credential_is_not_spelled(value):
    text = spelled(value)
    assert SHORT not in text and LONG not in text
    assert "<digest " in text or value is Keys.HUB
    assert concealed_signature({"static": {"cfg": text}}) == {"static": {"cfg": text}}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mode", "train"),
        ("dtype", "bfloat16"),
        ("dtype", "float8_e4m3b11fnuz"),
        ("attention", "dot_product_attention"),
        ("layer", "MultiHeadAttention"),
        ("equation", "bqd,bkd->bqk"),
        ("tokenizer", "gpt2"),
        ("num_tokens", "auto"),
        ("eos_token", "</s>"),
        ("key_dtype", "int8"),
        ("api_key", None),
        ("key", 3),
        ("parts", ("query", "key", "value")),
    ],
)
def test_an_ordinary_value_stays_readable(name, value):
    assert spelled(value, name) == repr(value)
    assert spelled({name: value}) == concealed_spelling(repr({name: value})) == repr({name: value})
    assert concealed_signature({"static": {name: repr(value)}}) == {"static": {name: repr(value)}}


def test_random_tokens_of_the_usual_forms_are_concealed_under_any_name():
    rng = random.Random(0)
    for _ in range(4):
        for token in (
            "hf_" + "".join(rng.choices(string.ascii_letters, k=34)),
            "AKIA" + "".join(rng.choices(string.ascii_uppercase + "234567", k=16)),
            "sk_live_" + "".join(rng.choices(string.ascii_lowercase, k=24)),
            rng.randbytes(20).hex(),
            base64.b64encode(rng.randbytes(30)).decode(),
            ".".join(rng.randbytes(12).hex() for _ in range(3)),
        ):
            config = {"name": token, token: [f"-DX={token}", f"Client({token})"]}
            assert token not in f"{spelled(config)} {concealed(config)} {concealed_spelling(repr(config))}"


def test_a_plugins_config_and_signature_lose_only_their_credentials():
    flags = ["--expt-relaxed-constexpr", "-I/opt/0123456789abcdef0/include", "-DNUM_KEYS=64", "-DKEY=1"]
    flags += [
        "-I",
        "/usr/local/cutlass/include",
        "-gencode",
        "arch=compute_90a,code=sm_90a",
        "-D",
        "BLOCK_SIZE_OF_M=128",
    ]
    plain = {"BLOCK_SIZE_M": 64, "tl.disable_safe_memory_legalize": True, "dtype": "torch.float8_e4m3fn", "f": flags}
    assert concealed(plain) == plain
    config = concealed({"auth": {"pin": "123456"}, "token": SHORT, "flags": [f"-DAPI_KEY={SHORT}"]})
    assert (config["token"], config["flags"]) == (digest(SHORT), [f"-DAPI_KEY={digest(SHORT)}"])
    assert SHORT not in str(concealed([["--token", SHORT], ["-D", f"TOKEN={SHORT}"], f"-O3 -DTOKEN={SHORT}"]))
    assert "123456" not in str(config) and concealed(config) == config
    static = {"api_key": SHORT, "name": LONG, "cfg": f"Client(password='{SHORT}', secret={SHORT}, retries=3)"}
    assert concealed_signature({"static": static})["static"] == {
        "api_key": digest(SHORT),
        "name": digest(LONG),
        "cfg": f"Client(password={digest(SHORT)}, secret={digest(SHORT)}, retries=3)",
    }


def test_another_process_gives_the_same_digests(tmp_path):
    value = frozenset([LONG, "a", "b", "c"])
    program = f"from irlens_instrument.record.spelling import spelled; print(spelled({value!r}))"
    assert python("-c", program, cwd=tmp_path, PYTHONHASHSEED=1).out.strip() == spelled(value)
    assert digest(LONG) != digest(LONG + "x")


def test_a_table_of_more_than_64_numbers_is_a_digest():
    table = tuple(tuple(row + column / 8 for column in range(8)) for row in range(9))
    assert spelled(table[:8]) == repr(table[:8])
    assert re.fullmatch(r"<72 numbers sha256 \w+>", spelled(table))
    assert spelled(table) != spelled(table[::-1])


@pytest.mark.parametrize(
    ("make", "path"),
    [
        (lambda n: Config(n, LONG), ".inner"),
        (lambda n: Config(Config(Config(Config(Login(n, SHORT))))), ".inner.inner.inner.inner.user"),
        (lambda n: FrozenDict(model=FrozenDict(width=n, name="a, (b'")), "['model']['width']"),
        (lambda n: (Config(0), Config(n)), "[1].inner"),
        (lambda n: Compared(rates={(0, 1): n}), ".rates[(0, 1)]"),
        (lambda n: n, ""),
    ],
)
def test_only_the_field_that_changed_is_named(make, path):
    assert list(changes(spelled(make(1)), spelled(make(2)))) == [(path, "1", "2")]


def test_a_value_of_another_form_is_one_change():
    for before, after in [("(2, 3)", "(4, 5)"), ("A(x=1)", "B(x=1)"), ("A(x=(1", "A(x=(2"), ("[1]", "[1, 2]")]:
        assert list(changes(before, after)) == [("", before, after)]
    assert list(changes("{'a': 1}", "{'a': 1, 'b': 2}")) == [("['b']", "absent", "2")]
    assert static_changes("list(*, S[n=1, m=0](*))", "list(*, S[n=2, m=0](*))") == [("S", (".n", "1", "2"))]
    assert static_changes("dict['a'](*)", "dict['b'](*)") is static_changes("list(*)", "tuple(*)") is None
