"""Python expressions over captured JSON, for conditions, `print` and `filter`."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import simpleeval

from agent_hook.capture.labels import holds_secret
from agent_hook.capture.redact import redact
from agent_hook.control import bounds, cuts
from agent_hook.control.undecidable import TooCostly, Undecidable, Unknown
from agent_hook.errors import Refused
from agent_hook.protocol.paths import explain_missing, lookup, suggest
from agent_hook.protocol.values import ABSENT, Json, Path, children, is_object, is_placeholder, is_whole, tag_of

COUNTERS = ("steps", "steps_since_new_tool", "model_calls", "tool_calls", "tokens", "cost", "elapsed")
NAMES = ("args", "result", "error", "state", "locals", "name", "run", *COUNTERS)
_LITERALS = {"true": True, "false": False, "null": None}
_LONGEST_SOURCE = 2000
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, all, any, bool, float, len, max, min, sorted, str)},
    "int": bounds.to_int,
    "round": bounds.rounded,
    "sum": lambda numbers: sum(numbers),
    "keys": lambda mapping: list(dict.keys(mapping)),
    "lower": str.lower,
    "matches": bounds.matches,
}
_BY_MEMBER = ("all", "any", "max", "min", "sorted", "sum")
_COSTLY_TRIES = 3
FUNCTION_NAMES = tuple(sorted(_FUNCTIONS))
_SYNTAX = (
    ast.Expression, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.UnaryOp, ast.BinOp, ast.BoolOp,
    ast.Compare, ast.IfExp, ast.Call, ast.List, ast.Tuple, ast.Dict, ast.Load, ast.boolop, ast.cmpop, ast.unaryop,
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod,
)  # fmt: skip


class _NotInState(Undecidable):
    """A state path that does not exist yet, which makes the test around it false."""


class Expression:
    def __init__(self, source: str, names: Collection[str] = NAMES) -> None:
        self.source = source = source.strip()
        if len(source) > _LONGEST_SOURCE:
            raise Refused(f"an expression may have {_LONGEST_SOURCE} characters at most")
        if not source:
            raise Refused("an expression is missing")
        try:
            self._tree = ast.parse(source, mode="eval").body
        except SyntaxError as error:
            raise self._malformed(error.msg, (error.offset or len(source) + 1) - 1) from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise self._malformed(str(error) or "nested too deeply", 0) from None
        self.names: set[str] = set()
        self._overruns: list[str] = []
        self._check(self._tree, names)

    def _malformed(self, problem: str, column: int) -> Refused:
        return Refused(f"{problem} at column {column + 1}\n  {self.source}\n  {' ' * column}^")

    def _check(self, tree: ast.expr, names: Collection[str]) -> None:
        called = {id(node.func): node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        self._matches = sum(getattr(function, "id", None) == "matches" for function in called.values())
        for node in ast.walk(tree):
            column = getattr(node, "col_offset", 0)
            if not isinstance(node, _SYNTAX):
                raise self._malformed(f"{type(node).__name__} is not supported", column)
            if id(node) in called:
                if getattr(node, "id", None) not in _FUNCTIONS:
                    raise self._malformed(f"only these can be called: {', '.join(FUNCTION_NAMES)}; not this", column)
                continue
            if isinstance(node, ast.Name) and node.id not in _LITERALS:
                if node.id not in names:
                    hint = suggest(node.id, names) or f" (known: {', '.join(names)})"
                    raise self._malformed(f"unknown name {node.id!r}{hint}", column)
                self.names.add(node.id)

    @property
    def paths(self) -> list[Path]:
        """The paths that it spells out, such as `state.items[0].price`, each at its full length."""
        found = [path for path in map(_spelt_path, ast.walk(self._tree)) if len(path) > 1]
        inner = {path[:-1] for path in found}
        return [path for path in dict.fromkeys(found) if path not in inner]

    @property
    def quotes_a_credential(self) -> bool:
        """One that is known by its shape, or by the key whose value it is held against."""
        for node in ast.walk(self._tree):
            operands = list(ast.iter_child_nodes(node))
            texts = list(filter(None, map(_quoted, operands)))
            is_test = isinstance(node, ast.Compare | ast.Call)
            keys = list(map(_key, operands)) if is_test else []
            if any(redact(text) != text or any(holds_secret(key, text) for key in keys) for text in texts):
                return True
        return False

    def value(self, scope: Mapping[str, Json]) -> Json:
        return self._evaluate(scope, _Evaluator.captured)

    def test(self, scope: Mapping[str, Json]) -> bool:
        return bool(self._evaluate(scope, _Evaluator.truth))

    def _evaluate(self, scope: Mapping[str, Json], read: Callable[["_Evaluator", ast.expr], Any]) -> Any:
        if len(self._overruns) >= _COSTLY_TRIES:  # Or a filter would pay that price for every row.
            raise TooCostly(self._overruns[-1])
        try:
            return read(_Evaluator(scope, self._matches), self._tree)
        except TooCostly as error:
            self._overruns.append(str(error))
            raise
        except Undecidable:
            raise
        except Exception as error:  # The user's own expression may fail in any way Python can.
            raise Undecidable(f"{type(error).__name__}: {error}") from None


def _spelt_path(node: ast.AST) -> Path:
    """Empty for anything but a name followed by constant keys."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if not isinstance(node, ast.Attribute | ast.Subscript) or not (start := _spelt_path(node.value)):
        return ()
    try:
        key = node.attr if isinstance(node, ast.Attribute) else ast.literal_eval(node.slice)
    except (ValueError, TypeError):
        return ()
    return (*start, key) if isinstance(key, str | int) else ()


def _was_cut(node: ast.expr) -> Undecidable:
    return Undecidable(f"{ast.unparse(node)} was cut when it was captured")


def _quoted(node: ast.AST) -> str:
    value = node.value if isinstance(node, ast.Constant) else None
    return str(value) if isinstance(value, str | int) and value not in (0, 1) else ""  # A flag is not redacted.


def _key(node: ast.AST) -> str:
    if isinstance(node, ast.Subscript):
        return _quoted(node.slice)
    return node.attr if isinstance(node, ast.Attribute) else ""


def _work(value: Any) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return sum(bounds.MEMBER_WORK + _work(key) + _work(child) for key, child in value.items())
    return sum(bounds.MEMBER_WORK + _work(item) for item in value) if isinstance(value, list) else 0


def _plain(value: Json) -> Any:
    """A captured value as operators should see it: a `Decimal` is a number, an enum its value."""
    if tag_of(value) == "typed":
        number = {"Decimal": float, "float": float, "int": int}.get(value["type"], _plain)
        return number(value["value"])
    if is_object(value):
        return {key: _plain(child) for key, child in children(value)}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class _Evaluator(simpleeval.SimpleEval):  # type: ignore[misc]
    """Paths yield captured JSON untouched; whatever an operator or function consumes is made plain first."""

    def __init__(self, scope: Mapping[str, Json], matches: int) -> None:
        operators = simpleeval.DEFAULT_OPERATORS | {ast.Mult: bounds.multiply, ast.Mod: bounds.remainder}
        super().__init__(operators, _FUNCTIONS, names={})
        self._scope = scope
        self._match_seconds = bounds.MATCH_SECONDS / max(1, matches)
        self._work_left = bounds.MOST_WORK
        self.nodes |= {
            ast.List: self._eval_list,
            ast.Tuple: self._eval_list,
            ast.Dict: lambda node: dict(zip(map(self._eval, node.keys), map(self._eval, node.values), strict=True)),
        }

    def captured(self, node: ast.expr) -> Json:
        if isinstance(node, ast.Name):
            value = _LITERALS[node.id] if node.id in _LITERALS else self._scope.get(node.id, ABSENT)
            value = value() if callable(value) else value
            if isinstance(value, Unknown):
                raise Undecidable(value.reason)
            if value is ABSENT:
                raise Undecidable(f"there is no {node.id} here")
            return value
        if not isinstance(node, ast.Attribute | ast.Subscript):
            return self.nodes[type(node)](node)
        container = self._shallow(node.value)
        self._spend(len(container) if isinstance(container, str) else 0)
        key = node.attr if isinstance(node, ast.Attribute) else self._eval(node.slice)
        if cuts.hides(container, key):
            raise _was_cut(node.value)
        if isinstance(key, slice) or (isinstance(container, str) and isinstance(key, int)):
            return container[key]
        value = lookup(container, (key,))
        if value is ABSENT:
            place = ast.unparse(node.value)
            in_state = re.match(r"state\b", place) is not None
            raise (_NotInState if in_state else Undecidable)(explain_missing(container, key, place))
        return value

    def truth(self, node: ast.expr) -> Any:
        try:
            return self._shallow(node)
        except _NotInState:
            return False

    def _shallow(self, node: ast.expr) -> Json:
        value = self.captured(node)
        if tag_of(value) == "typed":
            if cuts.lacks_members(value):
                raise _was_cut(node)
            value = _plain(value)
        if tag_of(value) == "cut":
            raise _was_cut(node)
        if is_placeholder(value):
            raise Undecidable(f"{ast.unparse(node)} is a placeholder: it was redacted or not captured")
        return value

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise TooCostly("this expression reads or makes too much data")

    def _eval(self, node: ast.expr) -> Any:
        value = self._shallow(node)
        self._spend(_work(value))
        if not isinstance(value, dict | list):
            return value
        if not is_whole(value):
            raise Undecidable(f"{ast.unparse(node)} holds a placeholder: part of it was redacted or not captured")
        return _plain(value)

    def _eval_list(self, node: ast.List) -> list[Any]:
        return [self._eval(item) for item in node.elts]

    def _eval_call(self, node: Any) -> Any:
        if node.func.id in ("len", "keys") and len(node.args) == 1:
            value = self._shallow(node.args[0])
            if cuts.lacks_members(value):
                raise _was_cut(node.args[0])
            return _FUNCTIONS[node.func.id](value)
        name, arguments = node.func.id, [self._eval(argument) for argument in node.args]
        if name in _BY_MEMBER and len(arguments) == 1 and isinstance(arguments[0], str):
            self._spend(len(arguments[0]) * bounds.MEMBER_WORK)
        if name == "matches":
            if len(arguments) != 2 or not isinstance(arguments[1], str):
                raise Undecidable("matches takes a text and a pattern")
            arguments = [str(arguments[0]), arguments[1], self._match_seconds]
        return _FUNCTIONS[name](*arguments)

    def _eval_compare(self, node: ast.Compare) -> Any:
        try:
            left, right = node.left, node.comparators[0]
            if len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn):
                container = self._shallow(right)
                if isinstance(container, dict):  # Its keys can be known even where its values are placeholders.
                    key = self._eval(left)
                    if cuts.hides(container, key):
                        raise _was_cut(right)
                    return (key in container) == isinstance(node.ops[0], ast.In)
            return super()._eval_compare(node)
        except _NotInState:
            return False

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        for operand in node.values:
            value = self.truth(operand)
            if bool(value) == isinstance(node.op, ast.Or):
                break
        return value

    def _eval_unaryop(self, node: ast.UnaryOp) -> Any:
        return not self.truth(node.operand) if isinstance(node.op, ast.Not) else super()._eval_unaryop(node)
