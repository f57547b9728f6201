"""Decides, from an operator's class, what the tuned engine may do with it.

A kernel computes what one particular class means. A subclass can mean something else, whether it is built in or comes
from a plugin, so ``isinstance`` is never enough here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias, TypeGuard, TypeVar

from symbols.core.registry import Operator
from symbols.ops import broadcasting, casting, dense, joining, reshaping, slicing

Op = TypeVar("Op", bound=Operator)
Rule: TypeAlias = Callable[..., bool]

RULES: dict[type[Operator], Rule] = {}


def implementing_class(declared: type[Operator]) -> type[Operator]:
    """Return the nearest class, among an operator's class and its bases, that defines a method or a property.

    The classes in between only add names, attributes or values of traits. They run the same code, so they can share a
    rule, provided that the rule reads every attribute and trait that this code reads.
    """
    return next(each for each in declared.__mro__ if _defines_code(each))


def _defines_code(declared: type) -> bool:
    members = [member for name, member in vars(declared).items() if not name.startswith("__annotate")]  # Python 3.14
    return any(callable(member) or hasattr(member, "__get__") for member in members)


def behaves_as(op: Operator, declared: type[Op]) -> TypeGuard[Op]:
    """Return whether an operator runs exactly the code of the given class."""
    return isinstance(op, declared) and implementing_class(type(op)) is implementing_class(declared)


def rule(*classes: type[Operator]) -> Callable[[Rule], Rule]:
    """Register ``function(planner, node, op, *operands)`` as the fast way to run operators of these classes.

    A rule is offered only nodes that pass ``Planner.suits_kernels``. It either adds the node's steps and returns true,
    or returns false without changing the planner.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(classes, function))
        return function

    return register


def find_rule(op: Operator) -> Rule | None:
    return next((RULES[each] for each in type(op).__mro__ if each in RULES and behaves_as(op, each)), None)


# Whether these methods return a view depends on shapes and strides and never on values, so one trial settles it.
_VIEW_METHODS = {
    each.run
    for each in (
        broadcasting.BroadcastAxis,
        casting.Identity,
        dense.Dropout,
        joining.Splitting,
        reshaping.ExpandDims,
        reshaping.Flatten,
        reshaping.NumpySqueeze,
        reshaping.Permutation,
        reshaping.ReshapeLike,
        reshaping.Reshaping,
        slicing.Slice,
        slicing.SliceAxis,
        slicing.SliceLike,
    )
}


def may_return_views(op: Operator) -> bool:
    """Return whether an operator only selects, repeats or rearranges the elements of its first input."""
    return type(op).run in _VIEW_METHODS and not op.is_random()
