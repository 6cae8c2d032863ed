"""One sample id, or one class, that is spelt in several ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from mvbench.errors import abbreviate
from mvbench.readers.reading import Reading, ambiguous, setting

_PUNCTUATION = re.compile(r"[^\w\0]|_")
_ASCII_PUNCTUATION = {code: "." for code in range(1, 128) if not chr(code).isalnum()}
_R_PREFIX = re.compile(r"\0X(?=\d)")  # R puts an X before a name that begins with a digit
_LEADING_ZEROS = re.compile(r"0(?<!\d0)0*(?=\d)")
_INVISIBLE = re.compile("[\N{ZERO WIDTH SPACE}-\N{RIGHT-TO-LEFT MARK}\N{SOFT HYPHEN}\ufeff]")
_SHORT = 2  # letters in a label whose case may matter, as in the genotypes AA and Aa


def dotted_ids(ids: Sequence[str]) -> list[str]:
    """As they are once R has made names of them, less its prefix."""
    return _dotted("\0".join(["", *ids])).split("\0")[1:]


def loose_ids(ids: Sequence[str]) -> list[str]:
    """Without the differences of case, punctuation and leading zeros."""
    text = "\0".join(["", *ids, ""]).replace(".0\0", "\0")
    return _LEADING_ZEROS.sub("", _dotted(text).casefold()).split("\0")[1:-1]


def _dotted(text: str) -> str:
    text = text.translate(_ASCII_PUNCTUATION) if text.isascii() else _PUNCTUATION.sub(".", text)
    return _R_PREFIX.sub("\0", text)


def matched_ids(tables: Sequence[tuple[str, list[str]]], reading: Reading) -> dict[str, str]:
    """The spelling to use in place of each respelt id. `tables` are sources and their ids."""
    rule = reading.description.match_ids
    if rule == "exact" or len(tables) < 2:
        return {}
    counts = Counter(chain.from_iterable(ids for _, ids in tables))
    partial = [name for name, count in counts.items() if count < len(tables)]
    if not partial:
        return {}
    own = {source: set(ids) for source, ids in tables}
    alike = _alike(partial, loose_ids(partial))
    if not alike and 2 * len(partial) > len(counts):
        alike = _extended(partial)
    # Two spellings within one table are two samples.
    joinable = [
        names for names in alike if all(len(ids.intersection(names)) < 2 for ids in own.values())
    ]
    joined = [names for names in joinable if rule or _are_respelt_by_r(names)]
    doubtful = [names for names in joinable if not rule and not _are_respelt_by_r(names)]
    for source, ids in own.items():
        respelt = [names for names in doubtful if not ids.isdisjoint(names)]
        other, n_shared = min(
            ((name, len(ids & others)) for name, others in own.items() if name != source),
            key=lambda pair: pair[1],
            default=(source, len(ids)),
        )
        respelt = [names for names in respelt if own[other].intersection(names) - ids]
        if len(respelt) > n_shared:
            shared = f"only {n_shared} of its sample ids" if n_shared else "no sample id"
            raise ambiguous(
                f"{source} shares {shared} with {other}, but {len(respelt)} differ only in letter "
                f"case, punctuation, leading zeros or their ending: {_examples(respelt)}.",
                f"{setting('match_ids', 'loose')}, if those are the same samples,",
            )
    if joined:
        reading.note(f"Joined {len(joined)} ids that are spelt in two ways: {_examples(joined)}.")
    spelling = {name: min(names, key=_rewritten) for names in joined for name in names}
    if apart := [names for names in alike if names[0] not in spelling]:
        advice = f" {setting('match_ids', 'loose')} joins them." if doubtful else ""
        reading.note(f"Ids that are spelt almost alike are kept apart: {_examples(apart)}.{advice}")
    return spelling


def _are_respelt_by_r(names: list[str]) -> bool:
    """Neither of CD4+ and CD4- is a name that R would write."""
    return len(set(dotted_ids(names))) == 1 and any(re.fullmatch(r"[\w.]+", name) for name in names)


def _extended(ids: list[str]) -> list[list[str]]:
    """Pairs such as TCGA-01 and TCGA-01A, in which only one id goes on from the other."""
    ids = [*sorted(ids), "", ""]
    return [
        [name, longer]
        for name, longer, third in zip(ids, ids[1:], ids[2:], strict=False)
        if name[-1:].isdigit() and longer.startswith(name) and not longer[len(name)].isdigit()
        if not third.startswith(name) or third[len(name)].isdigit()
    ]


def _rewritten(name: str) -> tuple[bool, int, int, str]:
    """Least for the spelling that a program has changed least."""
    return bool(_R_PREFIX.match("\0" + name)), name.count("."), -len(name), name


def _alike(names: Iterable[str], keys: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name, key in zip(names, keys, strict=True):
        groups.setdefault(key, []).append(name)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _examples(groups: Iterable[Sequence[str]], quote: str = "") -> str:
    return abbreviate((" and ".join(quote + n + quote for n in names[:3]) for names in groups), 3)


def visible(word: str) -> str:
    """In ordinary letters and single spaces."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", word)).split())


def one_spelling(words: np.ndarray, what: str, reading: Reading) -> np.ndarray:
    """Labels or categories, each in its commonest spelling. None stays."""
    rule = reading.description.match_labels
    if rule == "exact":
        return words
    counts = Counter(word for word in words.tolist() if word is not None)
    spelling = {word: word for word in counts}
    keys = [visible(word).casefold() for word in counts]
    trimmed = [key.strip(".,;: ") for key in keys]
    for names in _alike(counts, trimmed if rule else keys):
        is_mixed = any(re.fullmatch("([A-Z][a-z]){2,}", name) for name in names)
        is_code = (len(names[0]) <= _SHORT or is_mixed) and min(map(counts.__getitem__, names)) > 1
        for same in _alike(names, map(visible, names)) if is_code and not rule else [names]:
            usual = max(same, key=lambda name: (counts[name], name == visible(name)))
            spelling |= dict.fromkeys(same, usual)
    if merged := _alike(counts, spelling.values()):
        reading.note(f"{what} that differ only in spelling are one: {_examples(merged, chr(39))}.")
    for names in _alike(counts, trimmed):
        if len({visible(spelling[name]).casefold() for name in names}) > 1:
            raise ambiguous(
                f"{what} {_examples([names], chr(39))} differ only in punctuation. Correct them.",
                f"{setting('match_labels', 'loose')} if they mean the same, or "
                f"{setting('match_labels', 'exact')} if not,",
            )
    classes = sorted(set(spelling.values()))
    if near := _alike(classes, (re.sub(r"[\s._]", "", visible(c).casefold()) for c in classes)):
        reading.note(f"{what} spelt almost alike count as different: {_examples(near, chr(39))}.")
    return np.array([spelling.get(word) for word in words.tolist()], words.dtype)
