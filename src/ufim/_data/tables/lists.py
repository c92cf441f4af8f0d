"""Read lists that were saved as text, as pandas saves them in a CSV file: [7, 4] or ['a', 'b']."""

import ast
import json
import re
import warnings
from typing import Any

import numpy as np

CONTAINERS = (list, tuple, set, frozenset, dict, np.ndarray)  # what a cell holds a basket in
# A lone word in brackets, such as [CLS], is a name.
_LIST = re.compile(r"(?:(?:frozen)?set\()?(?:\[.*\]|\{.*\})\)?|(?:frozen)?set\(\)", re.DOTALL)
_WORD_IN_BRACKETS = re.compile(r"""[\[{][^\W\d][^,'":]*[\]}]""")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_NUMBER = r"[-+]?(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?(?:e[-+]?[0-9]++)?(?=[\s,\]})])"
# An element, and the blanks after it where NumPy writes no comma.
_ELEMENT = re.compile(
    rf"""(?:({_QUOTED}|{_NUMBER}|None\b)|([^\s,:'"\[\]{{}}()][^,:'"\[\]{{}}()]*+))"""
    r"(\s++(?=[^,:\]})]))?"
)
_TYPE_NAME = re.compile(rf"({_QUOTED})|\b(?:np\.\w+|(?:frozen)?set)(?=\()")


def are_written_lists(texts: list[Any]) -> bool:
    """Return whether every text that is not missing is a list."""
    texts = [text for text in texts if text is not None]
    if not all(isinstance(text, str) and _LIST.fullmatch(text) for text in texts):
        return False
    return not all(map(_WORD_IN_BRACKETS.fullmatch, texts))


def parsed_list(text: str) -> list[Any] | dict[Any, Any] | None:
    """Return a list in JSON's, Python's or NumPy's notation, or None if the text is not one."""
    if not _LIST.fullmatch(text := text.strip()):
        return None
    try:
        # Without these characters, Python's quotes can stand for JSON's, which is parsed sooner.
        parsed = json.loads(text if '"' in text or "\\" in text else text.replace("'", '"'))
    except (ValueError, RecursionError):
        source = _ELEMENT.sub(_as_literal, _TYPE_NAME.sub(r"\1", text))
        try:
            with warnings.catch_warnings(action="ignore"):  # of a stray backslash
                parsed = ast.literal_eval(source)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return None
    return parsed if isinstance(parsed, list | dict) else list(parsed)


def _as_literal(element: re.Match[str]) -> str:
    literal, word, blanks = element.groups()
    if word and "..." in word:  # where NumPy has left elements out
        return "?"
    return (literal or repr(word.strip())) + ("," if blanks else "")
