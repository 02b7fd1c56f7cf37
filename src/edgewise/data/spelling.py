"""How people write numbers, dates, truth values and gaps."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

import numpy as np

GAPS = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"])
# These may name a class, but never a number or a date.
_NO_VALUE = GAPS | {"none", "-", "--", "—", "–", ".", "missing", "unknown", "n.a.", "#div/0!"}
_TRUTH = dict.fromkeys(["true", "yes"], "true") | dict.fromkeys(["false", "no"], "false")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}'’ ]\d{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    unit = r"[$€£¥%]?"
    return re.compile(
        rf"([-+−]?){unit}\s?([-−]?)((?:{digits})(?:e[-+]?\d+)?|inf|infinity)\s?{unit}", re.I
    )


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", ",'’ "),
    ",": str.maketrans(",", ".", ".'’ "),
}


def plain(word: str) -> str:
    """One form for accents that are composed or not, and for letters of full width."""
    return unicodedata.normalize("NFKC", word)


def _signed(word: str) -> str:
    """Accountants write (5) or 5- for -5."""
    if word[-1:] == ")" and word[0] == "(":
        return "-" + word[1:-1]
    return "-" + word[:-1] if word[-1:] == "-" else word


def _match(word: str, decimal: str) -> re.Match[str] | None:
    return _NUMBER[decimal].fullmatch(_signed(plain(word)))


def is_gap(word: str) -> bool:
    return not word or word.casefold() in _NO_VALUE


def is_number(word: str) -> bool:
    return any(_match(word, mark) for mark in _NUMBER)


def number(word: str, decimal: str = ".") -> float:
    """NaN if it is none. Currency and percent signs are dropped."""
    match = _match(word, decimal)
    if match is None:
        return np.nan
    size = float(match[3].translate(_TO_PLAIN[decimal]))
    return -size if match[2] or match[1] in ("-", "−") else size


def decimal_mark(words: Iterable[str]) -> str | None:
    """The mark of the first number that can be read in one way only."""
    for word in words:
        if "." in word or "," in word:
            marks = [mark for mark in _NUMBER if _match(word, mark)]
            if len(marks) == 1:
                return marks[0]
    return None


def spelled(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)


def category(word: str) -> str:
    """What all spellings of a category share. Short codes, such as Aa and aa, keep their case."""
    word = re.sub(r"(?<=[^\W\d]{3})\.$", "", plain(word))
    folded = word.casefold()
    if re.fullmatch(r"-?\d+[.,]0+", word):
        return word.rstrip("0")[:-1]
    return _TRUTH.get(folded) or (folded if len(word) > 2 else word)


_DAYS = ["%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"]
_DAYS += ["%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"]
_DAYS += ["%b %d, %Y", "%B %d, %Y", "%Y-%m-%d", "%Y.%m.%d", "%Y-%m"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
DATE_STYLES = ["ISO", *(day + clock for day in _DAYS for clock in _CLOCKS)]
DATE_STYLES += [clock.strip() for clock in _CLOCKS[1:]]


def seconds(words: Sequence[str], style: str) -> np.ndarray:
    """Since 1970, or NaN for what is no date in this style. Times without a zone are in UTC."""
    parse: Callable[[str], datetime] = lambda word: datetime.strptime(word, style)  # noqa: E731
    if style == "ISO":
        parse = lambda word: datetime.fromisoformat(word.removesuffix(" UTC"))  # noqa: E731

    def one(word: str) -> float:
        try:
            moment = parse(word)
        except ValueError:
            return np.nan
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return np.fromiter(map(one, words), float, len(words))


def in_order(words: Iterable[str]) -> list[str]:
    """By value if all are numbers."""
    ordered = sorted(words)
    return ordered if np.isnan([*map(number, ordered)]).any() else sorted(ordered, key=number)
