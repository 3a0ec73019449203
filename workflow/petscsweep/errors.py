"""The error that reaches users as one message, with no traceback."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class UserError(Exception):
    """Something the user can put right. The message says what and how."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for an unknown word: the nearest choice, or else all of them."""
    known = sorted(choices)
    if nearest := nearest_word(word, known):
        return f"did you mean {nearest}?"
    return f"choose from: {', '.join(known[:30])}" if known else "there is none to choose from"


def nearest_word(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(
        iter(get_close_matches(word.lower() if word.isupper() else word, list(choices), n=1, cutoff=cutoff)), None
    )


def describe(error: UserError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
