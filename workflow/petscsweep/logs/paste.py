"""Undoing what mail, web pages and launchers do to a log."""

import html
import quopri
import re
from collections import defaultdict

from petscsweep.logs.source import BANNER

# Only tags known to be HTML: a stage can be called `<c>`.
_BREAK = re.compile(r"<(?:br\s*/?|/p|/div|/tr|/li)>\n?", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:a|b|i|u|p|o:p|em|tt|td|tr|li|div|pre|wbr|body|code|font|html|span|table|strong|blockquote)"
    r"(?:\s[^<>]{0,2000})?/?>",
    re.IGNORECASE,
)
_HTML_SIGNS = {"<": re.compile("<(?:br|BR|pre|PRE|div|p[> ]|code)"), "&": re.compile("&(?:nbsp;|gt; )")}
_QUOTE = re.compile(r"^(?:[ \t]{0,16}>)++ ?", re.MULTILINE)
_SOFT_BREAK = re.compile(r"=\n(?<!==\n)")
_QUOTE_SIGN = re.compile(r">(?<!\S>)")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_RANK_LABEL = re.compile(r" *(?:\[\d+(?:,\d+)?\](?:<std\w+>)?:?|\d+:)")


def clean(text: str) -> str:
    if _has(text, "=", _SOFT_BREAK) and ("=20" in text or "=3D" in text or "quoted-printable" in text):
        text = quopri.decodestring(text.encode()).decode(errors="replace")
    if any(_has(text, start, sign) for start, sign in _HTML_SIGNS.items()):
        text = html.unescape(_TAG.sub("", _BREAK.sub("\n", text)))
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if not text.isascii():
        text = text.replace("\xa0", " ").replace("\u200b", "").replace("\N{MINUS SIGN}", "-")
    if _has(text, ">", _QUOTE_SIGN):
        text = _QUOTE.sub("", text)
    return _without_prefix(text)


def _has(text: str, start: str, sign: re.Pattern[str]) -> bool:
    """Finding one character is many times faster than a pattern's own search."""
    first = text.find(start)
    return first >= 0 and bool(sign.search(text, first, text.rfind(start) + 10))


def _without_prefix(text: str) -> str:
    """Whatever stands before the banner's dashes (a rank, a time stamp) stands before every line."""
    anchor = text.find(BANNER)
    anchor = text.find("--- Event Stage") if anchor < 0 else anchor
    if anchor < 0:
        return text
    prefix = text[text.rfind("\n", 0, anchor) + 1 : anchor].rstrip().rstrip("-").strip()
    if not 0 < len(prefix) <= 80:
        return text
    shape = re.sub(r"\d+", r"\\d+", re.escape(prefix))
    label = re.compile(rf"^[ \t]{{0,16}}{shape} ?", re.MULTILINE)
    if len(label.findall(text, anchor, anchor + 4000)) < 2:
        return text
    if _RANK_LABEL.fullmatch(prefix):
        # srun labels whole lines. MPICH and Open MPI label each piece that they receive, even in the middle of one.
        start = "" if prefix.startswith("[") else "^ *"
        end = "(?: |$)" if prefix.endswith("]") else " ?"
        return _parted_by_rank(text, re.compile(f"{start}({shape}){end}", re.MULTILINE))
    return label.sub("", text)


def _parted_by_rank(text: str, label: re.Pattern[str]) -> str:
    """Each rank's output in one piece. Ranks with no report come first, so that theirs counts as printed before it."""
    unlabelled, *pieces = label.split(text)
    by_rank: defaultdict[str, list[str]] = defaultdict(list)
    for rank, piece in zip(pieces[::2], pieces[1::2], strict=True):
        by_rank[rank].append(piece)
    outputs = sorted(map("".join, by_rank.values()), key=lambda output: BANNER in output)
    return (
        unlabelled + "\n".join(output.removesuffix("\n") for output in outputs) + ("\n" if text.endswith("\n") else "")
    )
