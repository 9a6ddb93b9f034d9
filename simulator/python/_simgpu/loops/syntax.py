"""What each line of a source file has to do with loops: their headers, conditions and counters."""

from __future__ import annotations

import ast
import collections
import copy
import functools
import linecache
import re
import sys
from dataclasses import dataclass, field
from types import CodeType

ORDERINGS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)
# Calls that may be made once more without harm.
PURE_CALLS = ("len", "int", "float", "min", "max", "abs")
CHANCE = re.compile(r"\b(random|randint|randrange|choices?)\b")
CLOCK = re.compile(r"\b(time|perf_counter|monotonic|now)\(")
MESSAGE = re.compile(r"print|log|warn|info|write|format|flush|set_|item$|[A-Z]\w*Error")


def _compiled(node: ast.expr) -> CodeType:
    return compile(ast.unparse(node), "<vramtrace>/condition", "eval")


def _is_pure(node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") not in PURE_CALLS:
        return False
    impure = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom, ast.comprehension, ast.Lambda)
    return not isinstance(node, impure) and all(map(_is_pure, ast.iter_child_nodes(node)))


def _is_remainder(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)


def _compares_numbers(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Compare)
        and all(isinstance(each, ORDERINGS) for each in node.ops)
        and not any(isinstance(getattr(each, "value", 0), str) for each in node.comparators)
    )


class Condition:
    """A test such as `step % 100 == 0`, as a formula of its leaves: v0 % 100 == 0."""

    def __init__(self, node: ast.expr, branch: Branch | None) -> None:
        self.leaves: list[str] = []
        self.branch = branch
        self.is_periodic = any(map(_is_remainder, ast.walk(node)))
        self.formula = ast.unparse(self._with_leaves_named(copy.deepcopy(node)))

    def _with_leaves_named(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            neutral = ast.Constant(isinstance(node.op, ast.And))
            node.values = [
                self._with_leaves_named(each) if _is_pure(each) else neutral for each in node.values
            ]
        elif isinstance(node, ast.UnaryOp):
            node.operand = self._with_leaves_named(node.operand)
        elif isinstance(node, ast.BinOp):
            node.left, node.right = map(self._with_leaves_named, (node.left, node.right))
        elif isinstance(node, ast.Compare) and _compares_numbers(node):
            node.left, *node.comparators = map(
                self._with_leaves_named, (node.left, *node.comparators)
            )
        elif not isinstance(node, ast.Constant):
            self.leaves.append(ast.unparse(node))
            return ast.Name(f"v{len(self.leaves) - 1}")
        return node

    @functools.cached_property
    def leaf_codes(self) -> list[CodeType]:
        return [compile(leaf, "<vramtrace>/condition", "eval") for leaf in self.leaves]

    @functools.cached_property
    def code(self) -> CodeType:
        return compile(self.formula, "<vramtrace>/condition", "eval")


@dataclass(frozen=True)
class Branch:
    """The body of an `if` that does more than print."""

    file: str
    first: int
    last: int


@dataclass(eq=False)
class Counter:
    """What a line adds or appends to: a name, or an attribute or an item of `owner`."""

    text: str
    owner: CodeType | None
    key: str | int
    is_item: bool


@dataclass(eq=False)
class LoopSite:
    file: str
    first: int
    body: int
    last: int
    depth: int  # of `for` loops in its function, with itself; 0 for a `while`
    has_exit: bool
    indexed: list[CodeType]  # what its variable picks items from
    rounds_run: int = 0
    rounds_skipped: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.first}"


@dataclass
class Line:
    conditions: list[Condition] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    loops: list[LoopSite] = field(default_factory=list)  # whose rounds begin here
    by_chance: bool = False
    unforeseeable: Branch | None = None  # taken by the clock, or by chance


def _does_work(statements: list[ast.stmt]) -> bool:
    calls = [each for one in statements for each in ast.walk(one) if isinstance(each, ast.Call)]
    names = (ast.unparse(each.func) for each in calls)
    return any(
        name not in PURE_CALLS and not MESSAGE.search(name) and not CLOCK.search(name + "(")
        for name in names
    )


class _Reader(ast.NodeVisitor):
    def __init__(self, file: str) -> None:
        self.file = file
        self.lines: dict[int, Line] = collections.defaultdict(Line)
        self.depth = 0

    def _add_condition(self, node: ast.expr, branch: Branch | None = None) -> None:
        parts = node.values if isinstance(node, ast.BoolOp) else [node]
        inner = (each for part in parts if _is_pure(part) for each in ast.walk(part))
        if any(_is_remainder(each) or _compares_numbers(each) for each in inner):
            self.lines[node.lineno].conditions.append(Condition(node, branch))
        else:
            self.generic_visit(node)

    visit_Compare = visit_BoolOp = _add_condition

    def visit_If(self, node: ast.If) -> None:
        last = node.body[-1].end_lineno or 0
        branch = Branch(self.file, node.body[0].lineno, last) if _does_work(node.body) else None
        text = ast.unparse(node.test)
        if CHANCE.search(text) or CLOCK.search(text):
            self.lines[node.test.lineno].unforeseeable = branch
        self._add_condition(node.test, branch)
        for each in node.body + node.orelse:
            self.visit(each)

    def _add_counter(self, target: ast.expr) -> None:
        text = ast.unparse(target)
        counter = None
        if isinstance(target, ast.Name):
            counter = Counter(text, None, text, True)
        elif isinstance(target, ast.Attribute) and _is_pure(target):
            counter = Counter(text, _compiled(target.value), target.attr, False)
        elif isinstance(target, ast.Subscript) and _is_pure(target):
            key = target.slice.value if isinstance(target.slice, ast.Constant) else None
            if isinstance(key, (str, int)):
                counter = Counter(text, _compiled(target.value), key, True)
        if counter:
            self.lines[target.lineno].counters.append(counter)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.op, (ast.Add, ast.Sub)):
            self._add_counter(node.target)
        self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = node.value
        is_sum = isinstance(value, ast.BinOp) and isinstance(value.op, (ast.Add, ast.Sub))
        if is_sum and ast.unparse(value).startswith(ast.unparse(node.targets[0]) + " "):
            self._add_counter(node.targets[0])
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("append", "extend"):
            self._add_counter(node.func.value)
        # A tensor of random numbers has the shape that it was asked to have.
        name = ast.unparse(node.func)
        self.lines[node.lineno].by_chance |= name != "torch.randint" and bool(CHANCE.search(name))
        self.generic_visit(node)

    def _visit_loop(self, node: ast.For | ast.While) -> None:
        inner = [each for statement in node.body for each in ast.walk(statement)]
        has_exit = any(isinstance(each, (ast.Break, ast.Return, ast.Raise)) for each in inner)
        names, indexed = set(), []
        if isinstance(node, ast.For):
            names = {each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)}
        for each in inner:
            if isinstance(each, ast.Subscript) and isinstance(each.ctx, ast.Load):
                used = {name.id for name in ast.walk(each.slice) if isinstance(name, ast.Name)}
                indexed += [_compiled(each.value)] if used & names and _is_pure(each.value) else []
        is_for = isinstance(node, ast.For)
        self.depth += is_for
        first, last = node.body[0].lineno, node.body[-1].end_lineno or 0
        has_exit |= isinstance(node, ast.While) and not isinstance(node.test, ast.Constant)
        site = LoopSite(self.file, node.lineno, first, last, self.depth * is_for, has_exit, indexed)
        # A `while` loop's test may be compiled twice, or not at all.
        self.lines[node.lineno if is_for else first].loops.append(site)
        self.generic_visit(node)
        self.depth -= is_for

    visit_For = visit_While = _visit_loop

    def _visit_function(self, node: ast.AST) -> None:
        outer, self.depth = self.depth, 0
        self.generic_visit(node)
        self.depth = outer

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _visit_function


def _text_of(file: str) -> str:
    words: list[str] = getattr(sys, "orig_argv", [])
    if file == "<string>":
        return words[words.index("-c") + 1] if "-c" in words else ""
    return "".join(linecache.getlines(file))


@functools.cache
def _tree_of(file: str) -> ast.Module:
    try:
        return ast.parse(_text_of(file))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.cache
def lines_of(file: str) -> dict[int, Line]:
    reader = _Reader(file)
    reader.visit(_tree_of(file))
    return dict(reader.lines)


def source_line(file: str, number: int) -> str:
    return "".join(_text_of(file).split("\n")[number - 1 : number]).strip()


@functools.cache
def work_after(file: str, line: int) -> list[int]:
    """The statements that would run once the loops around that line had ended."""
    found: list[int] = []
    block = _tree_of(file).body
    while block:
        around = next(
            (each for each in block if each.lineno <= line <= (each.end_lineno or 0)), None
        )
        if isinstance(around, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            found = []
        elif around:
            later = (each for each in block[block.index(around) + 1 :] if not _is_definition(each))
            found = [each.lineno for each in later if _does_work([each])] + found
        blocks = (getattr(around, name, []) for name in ("body", "orelse", "finalbody"))
        block = next((each for each in blocks if each and line <= (each[-1].end_lineno or 0)), [])
    return found


def _is_definition(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
