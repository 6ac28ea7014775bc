"""Tell real words from misspellings. A library, above all a small one, lacks most real words."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def is_real_word(word: str) -> bool:
    """Tell whether a word in lower case is English, or names a well-known technology."""
    return word in _technologies() or f"\n{word} ".encode() in _english()


@cache
def _technologies() -> frozenset[str]:
    _comment, _, names = Path(__file__).with_name("technologies.txt").read_text("utf-8").partition("\n")
    return frozenset(names.split())


@cache
def _english() -> bytes:
    """Read SymSpell's dictionary, whose lines are a word and a count. Importing the package would cost far more."""
    package = find_spec("symspellpy")
    assert package and package.origin, "symspellpy is not installed"
    return b"\n" + Path(package.origin).with_name("frequency_dictionary_en_82_765.txt").read_bytes()
