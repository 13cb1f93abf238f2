"""Ops on regular expressions, which TensorFlow writes in RE2's syntax and Python's `re` runs."""

from __future__ import annotations

import functools
import re

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, op
from simcluster.kernels.strings import each, to_bytes, to_text

_ESCAPE = r"\\x\{\w+\}|\\[0-7]{2,3}|\\."
_NAMED_CLASS = r"\[:\^?\w+:\]"
_TOKEN = (
    rf"(?s)\\Q.*?(?:\\E|\Z)|{_ESCAPE}|\[\^?\]?(?:{_NAMED_CLASS}|\\.|[^\]])*\]"
    r"|\(\?(?:[imsU-]+[:)]|P?<\w+>|.)|(?:[*+?]|\{\d+,?\d*\})\+?|."
)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
# RE2's classes and word boundaries are ASCII, though its case folding is not.
_CLASS_ESCAPES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\s": r"\t\n\f\r ",
    r"\S": r"\x00-\x08\v\x0e-\x1f!-\U0010ffff",
    r"\w": _CLASSES["word"],
    r"\W": r"\x00-/:-@\[-\^`{-\U0010ffff",
}
_RESPELT = {r"\b": r"(?a:\b)", r"\B": r"(?a:(?!\b))", r"\z": r"\Z", "{": r"\{"}
_PYTHON_ONLY = r"\\[1-9ZuUN]|\(\?[^:]|(?:[*+?]|\{.+)\+"


@op("RegexFullMatch", "input: string, pattern: string -> output: bool")
def regex_full_match(x: Array, pattern: Array) -> Array:
    return static_regex_full_match(x, pattern=to_text(scalar(pattern, "pattern")))


@op("StaticRegexFullMatch", "input: string -> output: bool")
def static_regex_full_match(x: Array, *, pattern: str) -> Array:
    match = _compile(pattern).fullmatch
    return each(lambda string: match(to_text(string)) is not None, x, dtype=bool)


@op("RegexReplace", "input: string, pattern: string, rewrite: string -> output: string")
def regex_replace(
    x: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True
) -> Array:
    return static_regex_replace(
        x,
        pattern=to_text(scalar(pattern, "pattern")),
        rewrite=to_text(scalar(rewrite, "rewrite")),
        replace_global=replace_global,
    )


@op("StaticRegexReplace", "input: string -> output: string")
def static_regex_replace(
    x: Array, *, pattern: str, rewrite: str, replace_global: bool = True
) -> Array:
    regex = _compile(pattern)
    escapes = re.findall(r"(?s)\\(.?)", rewrite)
    if not all(code == "\\" or code.isdecimal() for code in escapes):
        raise UnimplementedError(f"the rewrite {rewrite!r} has an escape that is not supported")
    if any(code != "\\" and int(code) > regex.groups for code in escapes):
        return x
    template = re.sub(r"\\(.)", lambda m: m[0] if m[1] == "\\" else rf"\g<{m[1]}>", rewrite)

    def replace(string: bytes) -> bytes:
        text = to_text(string)
        pieces: list[str] = []
        copied, position = 0, 0
        while position <= len(text) and (match := regex.search(text, position)):
            # Unlike Python, RE2 passes over an empty match that touches the one before.
            if pieces and match.end() == copied:
                position += 1
                continue
            pieces += [text[copied : match.start()], match.expand(template)]
            copied = position = match.end()
            if not replace_global:
                break
        return to_bytes("".join([*pieces, text[copied:]]))

    return each(replace, x)


@functools.lru_cache(256)
def _compile(pattern: str) -> re.Pattern[str]:
    tokens = re.findall(_TOKEN, pattern)
    flags = [token for token in tokens if re.fullmatch(r"\(\?[imsU-]+[:)]", token)]
    leading = re.match(r"\(\?[ims]+\)", pattern)
    multiline = leading is not None and "m" in leading[0]
    for token in flags[1:] if leading else flags:
        if set(token) & set("Um)"):
            raise UnimplementedError(f"{token} in the pattern {pattern!r} is not supported")
    try:
        return re.compile("".join(_translate(token, multiline) for token in tokens))
    except re.error as error:
        raise InvalidArgumentError(f"Invalid pattern: {pattern}, error: {error.msg}") from error


def _translate(token: str, multiline: bool) -> str:
    if re.fullmatch(_PYTHON_ONLY, token):
        raise re.error(f"RE2 does not have {token}")
    if token == "$" and not multiline:
        return r"\Z"
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token.startswith("(?<"):
        return f"(?P{token[2:]}"
    if token.startswith("[") and len(token) > 1:
        members = re.findall(f"(?s){_NAMED_CLASS}|{_ESCAPE}|.", token[1:-1])
        return f"[{''.join(map(_translate_member, members))}]"
    if token in _CLASS_ESCAPES or token.startswith((r"\x{", r"\p", r"\P", r"\C")):
        return f"[{_translate_member(token)}]"
    return _RESPELT.get(token, token)


def _translate_member(member: str) -> str:
    """One part of a character class."""
    if member.startswith((r"\p", r"\P", r"\C", "[:^")):
        raise UnimplementedError(f"{member} in a pattern is not supported")
    if member.startswith(r"\x{"):
        return re.escape(chr(int(member[3:-1], 16)))
    if member.startswith("[:"):
        if member[2:-2] not in _CLASSES:
            raise re.error(f"there is no class {member}")
        return _CLASSES[member[2:-2]]
    return re.escape(member) if member in "[&~|" else _CLASS_ESCAPES.get(member, member)
