"""Any text as ASCII that plain pdfLaTeX and BibTeX both accept."""

import re
import unicodedata

from mvbench.reporting.text import printable

_COMMANDS = {
    **{character: f"\\{character}" for character in "_&%#"},
    # As the first character of a row, these two would be read as arguments of the \\ before.
    "[": "{[}",
    "*": "{*}",
    "]": "{]}",
    "$": r"\ensuremath{\mathdollar}",
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",  # BibTeX counts a brace even after a backslash
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": "{`}",
    "±": r"\ensuremath{\pm}",
    "†": r"\ensuremath{\dagger}",
    "×": r"\ensuremath{\times}",
    "µ": r"\ensuremath{\mu}",
    "–": "--",
    "—": "---",
    "‘": "{`}",
    "’": "'",
    "“": "{``}",
    "”": "''",
    "\xa0": "~",
    "ø": r"{\o}",
    "Ø": r"{\O}",
    "ß": r"{\ss}",
    "ł": r"{\l}",
    "Ł": r"{\L}",
    "æ": r"{\ae}",
    "Æ": r"{\AE}",
    "œ": r"{\oe}",
    "Œ": r"{\OE}",
    "ı": r"{\i}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON)(\w+)")
_SPECIAL = re.compile(r"[^A-Za-z0-9 .,:;()/+=!?'@-]|-(?=-)")


def tex(text: str) -> str:
    """A character that the standard fonts lack is shown by its code, as U+4E2D."""
    return _SPECIAL.sub(_replacement, unicodedata.normalize("NFC", printable(text)))


def _replacement(match: re.Match[str]) -> str:
    character = match[0]
    if character == "-":
        return "-{}"  # two would become a dash
    if character in _COMMANDS:
        return _COMMANDS[character]
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"{{\\{_ACCENTS[marks[0]]}{{{base}}}}}"
    if "α" <= character <= "ω" and (greek := _GREEK.fullmatch(unicodedata.name(character))):
        return f"\\ensuremath{{\\{greek[1].lower().replace('lamda', 'lambda')}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
