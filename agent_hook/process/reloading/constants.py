"""The value of an expression that is plainly a constant, such as a prompt, without running the program's code."""

import ast
import inspect
import textwrap
from typing import Any

_TEXT_FUNCTIONS = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_TEXT_METHODS = ("strip", "lstrip", "rstrip")


def constant_in(node: ast.expr) -> Any:
    """Raises `ValueError` for anything else. A list or a dict is none, since the program may have changed it."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name(), name), [text], []) if name in _TEXT_FUNCTIONS:
            return _TEXT_FUNCTIONS[name](_text_in(text))
        case ast.Call(ast.Attribute(text, name), [], []) if name in _TEXT_METHODS:
            return getattr(_text_in(text), name)()
        case ast.BinOp(left, ast.Add(), right):
            return _text_in(left) + _text_in(right)
        case ast.Tuple(members):
            return tuple(map(constant_in, members))
        case ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError


def _text_in(node: ast.expr) -> str:
    if not isinstance(text := constant_in(node), str):
        raise ValueError
    return text


def is_same(value: object, constant: object) -> bool:
    """Never calls the program's own `__eq__`."""
    if type(value) is tuple and type(constant) is tuple:
        return len(value) == len(constant) and all(map(is_same, value, constant))
    return type(value) is type(constant) and value == constant
