"""Which strings could be credentials, and the digests that stand in for them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

_ROUNDS = 20_000
_DIGEST_BYTES = 3
_DIGEST = r"<digest [0-9a-f]{6}>"

_SHORTEST_RANDOM = 12
_SHORTEST_LONG = 16
_LONGEST_OPTION = 24
"""A longer run of words may be a passphrase."""
_LONGEST_NAME = 40

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"[a-z]*(?:token|key|secret|password|passwd|passphrase|passcode|credential|cookie)s?"
    r"|pwd?|pass|creds?|o?auth|authorization|authentication|bearer|dsn|jwt|otp|pat|psk|sas|sig|webhook"
)
# With one of these first or last, a name says something about a token or a key, and does not hold one.
_HARMLESS_FIRST = {"num", "max", "min", "bos", "eos", "pad", "unk", "sep", "cls", "mask", "rng", "prng", "sort"}
_HARMLESS_LAST = {
    *("dtype", "type", "mode", "mixer", "mixing", "axis", "axes", "dim", "size", "layout", "format", "init"),
    *("activation", "norm", "pooling", "precision", "configs", "name", "names", "fn"),
}
_SNAKE_CASE = re.compile(r"(?:[a-z]{1,14}\d{0,3}_)+(?:[a-z]{1,14}\d{0,3}|e\dm\d[a-z\d]{0,8}|\d{1,4}d?)")
_CAMEL_CASE = re.compile(r"(?:[A-Z][a-z]{2,13}){2,}")
_WORDS = re.compile(r"(?:[a-z]{0,14}|[A-Z]{1,4})(?:[A-Z][a-z]{2,13})*|[A-Z]{1,14}")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy_\d]{6}|([a-z])\1{3}")
_LOGIN = re.compile(r"://[^/\s]*@|[\w.-]*:[^@\s:]+@|(?i:bearer|basic) \S")
_ASSIGNMENT = re.compile(r"([\w.-]++)[\"']?\s*+[=:]")
_PATH_FLAGS = ("-I", "-L", "-isystem", "-include", "--include-path")
_RUN = re.compile(r"[A-Za-z\d]{16,}")

QUOTED = r"""b?'(?>(?:[^'\\]|\\.)*)'|b?"(?>(?:[^"\\]|\\.)*)\""""
_PIECE = re.compile(
    rf"(?P<kept>{_DIGEST}|<\d+ numbers sha256 \w+>|<[\w.<>]+ object at 0x[0-9a-f]+>|[\w.]++(?=[(\[]))"
    rf"|(?P<quoted>{QUOTED})(?P<colon>:)?"
    r"|(?P<field>[\w.]++)(?:=|: )"
    r"|(?P<mark>[()\[\]{},])"
    r"""|(?P<bare>[^\s()\[\]{},'"<>]++)"""
)
_NO_STRING = re.compile(r"None|True|False|\.\.\.|[-+]?(?:inf|nan|\d[\d.]*(?:e[-+]?\d+)?j?)|[*:=]")
_SPELLING = re.compile(rf"{QUOTED}|[\w.]*[(\[{{<].*[)\]}}>]", re.DOTALL)
_PATH_OF_NAMES = re.compile(r"\w+(?:\.(?:\w+|<\w+>))+")


@lru_cache(maxsize=4096)
def digest(value: str | bytes) -> str:
    """Ranks and runs must agree on it, so it has no secret salt.

    It is slow, and too short to single out one of billions of guesses. It only has to tell a few values apart.
    """
    data = value.encode(errors="backslashreplace") if isinstance(value, str) else value
    return f"<digest {hashlib.pbkdf2_hmac('sha256', data, b'irlens', _ROUNDS, _DIGEST_BYTES).hex()}>"


def is_secret_name(name: str) -> bool:
    """Whether a field of this name is for a credential: `hf_token` and `apiKey`, but not `tokenizer`."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    if not words or words[0] in _HARMLESS_FIRST or words[-1] in _HARMLESS_LAST:
        return False
    return any(_SECRET_WORD.fullmatch(word) for word in words)


def could_be_credential(text: str, *, has_secret_name: bool = False) -> bool:
    if has_secret_name:
        return bool(text)
    if len(text) >= _SHORTEST_LONG:
        return not _is_made_of_words(text)
    if _LOGIN.search(text) or any(map(is_secret_name, _ASSIGNMENT.findall(text))):
        return True
    return len(text) >= _SHORTEST_RANDOM and all(re.search(kind, text) for kind in ("[a-z]", "[A-Z]", r"\d"))


def key_could_be_credential(key: str, *, has_secret_name: bool) -> bool:
    """The key of a dictionary. One that names a credential, as `password` does, is not itself one."""
    is_field = is_secret_name(key) and len(key) <= _LONGEST_NAME and _is_made_of_plain_words(key)
    return not is_field and could_be_credential(key, has_secret_name=has_secret_name)


def _is_made_of_plain_words(text: str) -> bool:
    return all(
        _WORDS.fullmatch(part) and not _UNPRONOUNCEABLE.search(part.lower()) for part in re.split("[-_. ]", text)
    )


def _is_made_of_words(text: str) -> bool:
    """As the name of an option or a class is: `dot_product_attention`, `MultiHeadAttention`."""
    if len(text) > _LONGEST_OPTION or is_secret_name(text) or _UNPRONOUNCEABLE.search(text.lower()):
        return False
    return bool(_SNAKE_CASE.fullmatch(text) or _CAMEL_CASE.fullmatch(text))


def _has_credential_inside(text: str) -> bool:
    """For text that is long by nature, such as a path, a flag or a qualified name."""
    if _LOGIN.search(text) or any(map(is_secret_name, _ASSIGNMENT.findall(text))):
        return True
    return not all(map(_is_made_of_plain_words, (run.rstrip("0123456789") or run for run in _RUN.findall(text))))


def concealed(value: Any, name: str = "") -> Any:
    """JSON, such as a config, with a digest for each string that could be a credential. `name` is its field's."""
    return _concealed(value, is_secret_name(name))


def _concealed(value: Any, is_secret: bool) -> Any:
    if isinstance(value, Mapping):
        return {
            _key(key, is_secret): _concealed(item, is_secret or is_secret_name(str(key))) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_item(item, previous, is_secret) for previous, item in zip([None, *value], value, strict=False)]
    if isinstance(value, bool | int | float | None):
        return value
    text = value if isinstance(value, str) else str(value)
    if _SPELLING.fullmatch(text):
        return concealed_spelling(text, is_secret=is_secret)
    if not is_secret and text.startswith("-"):
        return _flag(text)
    if not is_secret and _PATH_OF_NAMES.fullmatch(text):
        return digest(text) if _has_credential_inside(text) else text
    return digest(text) if could_be_credential(text, has_secret_name=is_secret) else text


def _item(item: Any, previous: Any, is_secret: bool) -> Any:
    """In a list of flags it may be the value of the one before it, as in `["-I", "/usr/local/include"]`."""
    follows_flag = isinstance(previous, str) and re.fullmatch(r"--?[\w-]+", previous) is not None
    if is_secret or not follows_flag or not isinstance(item, str) or item.startswith("-"):
        return _concealed(item, is_secret)
    if previous == "-D":
        return _flag(f"-D{item}").removeprefix("-D")
    return _flag(f"{previous}={item}").partition("=")[2] or digest(item)


def _key(key: Any, is_secret: bool) -> Any:
    if not isinstance(key, str) or re.fullmatch(_DIGEST, key):
        return key
    if (
        not is_secret
        and re.fullmatch(r"[\w.]+", key)
        and _is_made_of_plain_words(re.sub(r"\d{1,2}(?=[_.]|$)", "", key))
    ):
        return key
    return digest(key) if key_could_be_credential(key, has_secret_name=is_secret) else key


def _flag(text: str) -> str:
    """A compiler's flag is kept usable: only the value of `-DAPI_KEY=...` goes."""
    name, equals, value = text.partition("=")
    if re.fullmatch(rf"{_DIGEST}|\d{{1,4}}", value) or text.startswith(_PATH_FLAGS):
        return text
    is_macro = name.startswith("-D") and could_be_credential(value)
    if equals and (is_macro or is_secret_name(name.removeprefix("-D")) or _has_credential_inside(value)):
        return f"{name}={digest(value)}"
    return digest(text) if _has_credential_inside(name) else text


def concealed_spelling(text: str, *, is_secret: bool = False) -> str:
    """The same for a value that is already text, as a library's `repr` is: `Client(token='abc', retries=3)`."""
    enclosing = [is_secret]
    is_in_secret_field = is_secret

    def conceal(piece: re.Match[str]) -> str:
        nonlocal is_in_secret_field
        if quoted := piece["quoted"]:
            inside = quoted.removeprefix("b")[1:-1]
            if not piece["colon"]:
                return digest(inside) if could_be_credential(inside, has_secret_name=is_in_secret_field) else quoted
            is_in_secret_field = enclosing[-1] or is_secret_name(inside)
            return f"{digest(inside)}:" if key_could_be_credential(inside, has_secret_name=enclosing[-1]) else piece[0]
        if piece["field"]:
            is_in_secret_field = enclosing[-1] or is_secret_name(piece["field"])
        elif mark := piece["mark"]:
            if mark in "([{":
                enclosing.append(is_in_secret_field)
            elif mark != "," and len(enclosing) > 1:
                enclosing.pop()
            is_in_secret_field = enclosing[-1]
        elif (bare := piece["bare"]) and not _NO_STRING.fullmatch(bare):
            return digest(bare) if is_in_secret_field or _has_credential_inside(bare) else bare
        return piece[0]

    return _PIECE.sub(conceal, text)


def concealed_signature(signature: Mapping[str, Any]) -> dict[str, Any]:
    """For a signature that a plugin or an earlier irlens wrote. One that is already concealed stays as it is."""
    safe = dict(signature)
    for key in ("static", "structure"):
        if isinstance(values := signature.get(key), Mapping):
            safe[key] = {name: _static(value, str(name), key) for name, value in values.items()}
    if isinstance(fields := signature.get("fields"), Mapping):
        safe["fields"] = {path: _field(str(text), str(path).rpartition(".")[2]) for path, text in fields.items()}
    return safe


@lru_cache(maxsize=4096)
def _field(text: str, name: str) -> Any:
    """The layers of a model have the same few fields over and over."""
    return _static(text, name, "fields")


def _static(value: Any, name: str, key: str) -> Any:
    if not isinstance(value, str):
        return concealed(value, name)
    if key == "structure":
        # An argument named `key` is usually an array, and its structure is then a `*`.
        return value if value.removeprefix("=") == "static" else concealed_spelling(value)
    return value if _NO_STRING.fullmatch(value) else concealed(value, name)
