"""Turn text into search terms, the same way for entries and for queries."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import chain, groupby, pairwise
from typing import Any, TypeVar, cast

import snowballstemmer

MAX_WORD_LENGTH = 40
_MAX_REMEMBERED = 2**18

_Function = TypeVar("_Function", bound=Callable[[Any], Any])

_ENGLISH = """a about above after again against all also am an and any anyone are as at be because been before being
below between both but by can cannot could did do does doing don done down during each else etc few for from further get
gets got had has have having he help her here him his how i if in into is isn it its itself just let like ll me might
more most much must my need needs no nor not now of off on once only onto or other our ours out over own per please re
really same shall she should so some someone something such than that the their them then there these they this those
through to too under until up upon us ve very via vs want wants was we were what when where whether which while who
whom whose why will with within without won would yet you your"""
STOP_WORDS = frozenset(_ENGLISH.split())

# Splitting bytes in C, then analysing each distinct piece once, is many times faster than a pattern over the text.
_SPACES = bytes(code if code > 127 or chr(code).isalnum() or chr(code) in "+#" else 32 for code in range(256))
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_BRITISH = (
    r"(?<=...)is(?=(?:e|ed|es|er|ers|ing|ation|ations|ational)$)"
    r"|(?<=l)ys(?=(?:e|ed|er|ers|ing)$)|(?<=...)our(?=(?:s|al|ed|ing)?$)"
)
_AMERICAN = {"is": "iz", "ys": "yz", "our": "or"}
_stemmer = snowballstemmer.stemmer("english")
# `stem` remembers its results, and PyStemmer's own cache costs more than stemming.
_stemmer.maxCacheSize = 0  # pyright: ignore[reportAttributeAccessIssue]


class _Memo(dict[Any, Any]):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __missing__(self, argument: Any) -> Any:
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        result = self[argument] = self.function(argument)
        return result


def remembered(function: _Function) -> _Function:
    """Cache a function of one argument. It runs for every word of a library, where `lru_cache` is twice as slow."""
    return cast(_Function, _Memo(function).__getitem__)


def pieces(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_SPACES).split()


def words(text: str) -> list[str]:
    """List the words in order and in lower case, stop words included."""
    return list(chain.from_iterable(map(_words, pieces(text))))


def compounds(text: str) -> list[list[str]]:
    """List each mixed-case word, followed by its parts."""
    return [_with_parts(piece.decode()) for piece in pieces(text) if piece.isalpha() and not piece[1:].islower()]


def vocabulary(found: set[bytes]) -> dict[int, str]:
    """Group the words in some `pieces` by length, each on its own line."""
    spelled = sorted({word for piece in found for word in _words(piece) if word.isalpha()}, key=lambda w: (len(w), w))
    return {length: "\n".join(["", *alike, ""]) for length, alike in groupby(spelled, len)}


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(_terms, pieces(text))))


def count_terms(found: list[bytes]) -> Counter[str]:
    """Count the terms in some `pieces`."""
    return Counter(chain.from_iterable(map(_terms, found)))


@remembered
def stem(word: str) -> str:
    if "is" in word or "ys" in word or "our" in word:
        word = re.sub(_BRITISH, lambda found: _AMERICAN[found[0]], word)
    return _stemmer.stemWord(word)


def is_meaningful(word: str) -> bool:
    return word not in STOP_WORDS and (len(word) > 1 or not word.isascii() or word in "cr")


@remembered
def _terms(piece: bytes) -> tuple[str, ...]:
    return tuple([stem(word) for word in _words(piece) if is_meaningful(word)])


def _words(piece: bytes) -> list[str]:
    text = piece.decode()
    if not text.isascii():
        found = _foreign_words(text)
    elif text.isalpha() and (text[1:].islower() or text.isupper()):
        found = [text.lower()]
    else:
        found = [word for part in re.findall(r"[^+#]+(?:\+\+|#)?", text) for word in _with_parts(part)]
    return [word for word in found if len(word) <= MAX_WORD_LENGTH]


def _with_parts(word: str) -> list[str]:
    """List a word and its parts: `LangGraph` gives `langgraph`, `lang` and `graph`."""
    parts = re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|\d\d+", word)
    whole = word.lower()
    return [whole] if parts == [word] or word[-1] in "+#" else [whole, *map(str.lower, parts)]


def _foreign_words(text: str) -> list[str]:
    """Split text and drop its accents. A script without spaces gives each pair of characters, and each ideograph."""
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    spaced = "".join(char if unicodedata.category(char)[0] in "LMN" or char in "+#" else " " for char in plain)
    found = []
    for run in re.findall(f"[{_UNSPACED}]+|[^ {_UNSPACED}]+", spaced):
        if run.isascii():
            found += _words(run.encode())
        elif re.match(f"[{_UNSPACED}]", run) and len(run) > 1:
            found += [*map("".join, pairwise(run)), *re.findall("[\u3400-\u9fff]", run)]
        else:
            found.append(run.casefold())
    return found
