"""Splits a CEL expression into tokens. The library keeps its syntax tree to itself."""

import re

_TOKEN = re.compile(
    r"""
    //[^\n]*
    | (?P<token>
        [bB]?[rR](?: \"\"\".*?\"\"\" | '''.*?''' | "[^"\n]*" | '[^'\n]*' )
        | [bB]?(?: \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' )
        | ["'].*  # A string that never ends. Trying again at each later quote would take quadratic time.
        | \d*\.\d+(?:[eE][+-]?\d+)? | \d+[eE][+-]?\d+ | \w+
        | [=!<>]= | && | \|\| | \S
    )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def tokens_of(expression: str) -> list[str]:
    """Return the tokens without the comments. Joined by spaces, they mean what the expression does."""
    return [token for token in _TOKEN.findall(expression) if token]


def is_string(token: str) -> bool:
    return len(token) > 1 and token[-1] in "'\""


def plain_text(token: str) -> str | None:
    """Return the value of a string literal that has no prefix and no escapes, and None for any other token."""
    return token.strip(token[0]) if is_string(token) and token[0] in "'\"" and "\\" not in token else None
