"""One text of a source file, compiled but not run: its functions, and the statements that run when it is loaded."""

import ast
import copy
import functools
import inspect
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import TypeAlias

from agent_hook.capture.scalars import safe_text

Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_LONGEST_QUOTE = 40
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")
_KINDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(eq=False)
class Function:
    code: CodeType
    node: Definition | None
    """None for a lambda."""
    namesakes: list["Function"]
    """All in the file that have its qualified name, such as a property's getter and setter, in order."""

    @functools.cached_property
    def body(self) -> tuple[object, ...]:
        return _body_of(self.code, with_inner=True)

    @property
    def own_body(self) -> tuple[object, ...]:
        """Without the bodies of the functions that it defines."""
        return _body_of(self.code, with_inner=False)

    @property
    def kind(self) -> int:
        return self.code.co_flags & _KINDS

    @property
    def parameters(self) -> str:
        """With their defaults, but without their annotations."""
        if self.node is None:
            return str(inspect.getargs(self.code))
        bare = copy.deepcopy(self.node.args)
        for each in ast.walk(bare):
            if isinstance(each, ast.arg):
                each.annotation = None
        return ast.unparse(bare)

    @property
    def description(self) -> object:
        """What a framework reads from a function to describe it to a model."""
        node = self.node
        return node and (ast.dump(node.args), node.returns and ast.dump(node.returns), ast.get_docstring(node))

    @functools.cached_property
    def own_nodes(self) -> list[ast.AST]:
        """What runs when it is called, which the bodies of the functions that it defines do not."""
        found: list[ast.AST] = list(self.node.body) if self.node else []
        for each in found:
            if not isinstance(each, Definition | ast.Lambda):
                found += ast.iter_child_nodes(each)
        return found

    def is_same_as(self, other: "Function") -> bool:
        return (self.body, self.description) == (other.body, other.description)


@dataclass(eq=False)
class Statement:
    node: ast.AST
    """Without what it encloses: an `if` has only its test, and a function only its name and its decorators."""
    whole: ast.AST
    line: int
    owner: tuple[str, ...]
    """The classes around it."""
    is_conditional: bool

    @functools.cached_property
    def key(self) -> tuple[object, ...]:
        return *self.owner, self.is_conditional, ast.dump(self.node)

    @functools.cached_property
    def reads(self) -> set[str]:
        defaults = default_nodes(self.whole).values() if isinstance(self.whole, Definition) else ()
        return names_read(each for root in (self.node, *defaults) for each in ast.walk(root))

    @property
    def calls(self) -> set[str]:
        return names_called(ast.walk(self.node))

    @property
    def quoted(self) -> str:
        if isinstance(self.whole, Definition | ast.ClassDef):
            return ".".join([*self.owner, self.whole.name])
        text = safe_text(ast.unparse(self.whole)).partition("\n")[0]
        return f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + '…'}`"

    @property
    def binds(self) -> list[str]:
        if isinstance(self.whole, Definition | ast.ClassDef):
            return [self.whole.name]
        if isinstance(self.node, ast.Import | ast.ImportFrom):
            return [each.asname or each.name.partition(".")[0] for each in self.node.names]
        return [each.id for each in ast.walk(self.node) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store]


class Version:
    def __init__(self, path: str, source: bytes) -> None:
        """Raises `SyntaxError`."""
        self.source = source
        with warnings.catch_warnings(action="ignore"):  # The program may have made them errors.
            self.tree = ast.parse(source, path)
            code = compile(self.tree, path, "exec", dont_inherit=True)
        nodes = {(each.name, first_line(each)): each for each in ast.walk(self.tree) if isinstance(each, Definition)}
        self.functions: dict[str, list[Function]] = defaultdict(list)
        for inner in sorted(_codes_in(code), key=lambda each: each.co_firstlineno):
            node = nodes.get((inner.co_name, inner.co_firstlineno))
            if node is not None or inner.co_name == "<lambda>":
                namesakes = self.functions[inner.co_qualname]
                namesakes.append(Function(inner, node, namesakes))
        has_docstring = ast.get_docstring(self.tree) is not None
        self.statements = list(_statements(list(self.tree.body[has_docstring:]), (), False))

    def counterpart(self, old: Function) -> Function | None:
        """Where the number of namesakes has changed, only one that is the same as before is sure."""
        namesakes = self.functions.get(old.code.co_qualname, [])
        same = [each for each in namesakes if each.is_same_as(old)]
        if len(namesakes) != len(old.namesakes):
            return same[0] if same else None
        in_its_place = namesakes[old.namesakes.index(old)]
        if in_its_place not in same and any(map(in_its_place.is_same_as, old.namesakes)):  # They have changed places.
            return same[0] if same else None
        return in_its_place


def first_line(node: Definition) -> int:
    return min([node.lineno, *(each.lineno for each in node.decorator_list)])


def default_nodes(node: Definition) -> dict[str, ast.expr]:
    """By parameter, in their order."""
    args = node.args
    positional = [*args.posonlyargs, *args.args]
    pairs = [
        *zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True),
        *zip(args.kwonlyargs, args.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default is not None}


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def names_read(nodes: Iterable[ast.AST]) -> set[str]:
    return {_last_name(each) for each in nodes if type(getattr(each, "ctx", None)) is ast.Load}


def names_called(nodes: Iterable[ast.AST]) -> set[str]:
    return {_last_name(each.func) for each in nodes if isinstance(each, ast.Call)}


def names_used(code: CodeType) -> set[str]:
    return {name for each in (code, *_codes_in(code)) for name in each.co_names}


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _codes_in(each)


def _body_of(code: CodeType, *, with_inner: bool) -> tuple[object, ...]:
    """What it does, wherever in the file it stands. `repr` tells 1 from True and from 1.0."""
    constants = [
        (with_inner and _body_of(each, with_inner=True)) if isinstance(each, CodeType) else repr(each)
        for each in code.co_consts
    ]
    names = code.co_names, code.co_varnames, code.co_freevars, inspect.getargs(code)
    return code.co_code, code.co_exceptiontable, code.co_flags & _KINDS, names, constants


def _statements(nodes: list[ast.AST], owner: tuple[str, ...], is_conditional: bool) -> Iterator[Statement]:
    for node in nodes:
        if isinstance(node, ast.Pass):
            continue
        if isinstance(node, Definition):
            head = ast.Tuple([ast.Constant(node.name), *map(_without_lambda_bodies, node.decorator_list)])  # type: ignore[list-item]
            yield Statement(head, node, first_line(node), owner, is_conditional)
            continue
        bare = copy.copy(node)
        inside = [each for name in _BODIES for each in getattr(node, name, ())]
        vars(bare).update({name: [] for name in _BODIES if hasattr(node, name)})
        line = getattr(node, "pattern", node).lineno  # type: ignore[union-attr]
        yield Statement(_without_lambda_bodies(bare), node, line, owner, is_conditional)
        if isinstance(node, ast.ClassDef):
            yield from _statements(inside, (*owner, node.name), is_conditional)
        else:
            yield from _statements(inside, owner, True)


def _without_lambda_bodies(node: ast.AST) -> ast.AST:
    """A lambda's body is a function's code, and does not run with the statement."""
    if not any(isinstance(each, ast.Lambda) for each in ast.walk(node)):
        return node
    bare = copy.deepcopy(node)
    for each in ast.walk(bare):
        if isinstance(each, ast.Lambda):
            each.body = ast.Constant(None)
    return bare
