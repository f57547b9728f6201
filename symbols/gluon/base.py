"""Blocks: Python classes that hold weights and other blocks.

Some members with an underscore, such as `_children`, keep MXNet's names because published model code uses them.
"""

from __future__ import annotations

import contextlib
import re
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Self

from symbols import model, ndarray
from symbols.core.errors import located
from symbols.formats.atomic import PathLike
from symbols.gluon.parameter import Parameter, ParameterDict, load_values
from symbols.gluon.summary import Summary
from symbols.name import NameManager, Prefix, choose_name

_enclosing = ContextVar["Block | None"]("block", default=None)


class Hook:
    """A function that is called around a block's `forward`, until it is detached or its `with` ends."""

    def __init__(self, hooks: list[Hook], function: Callable[..., Any]) -> None:
        self._hooks, self.function = hooks, function
        hooks.append(self)

    def detach(self) -> None:
        if self in self._hooks:
            self._hooks.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


class Block:
    """A subclass defines `forward`. The blocks and parameters that it assigns to attributes become its own.

    `params` is another block's `collect_params()`, whose weights it is to share.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        parent = _enclosing.get()
        self._opens_scope = prefix != ""
        if prefix is None:
            prefix = (choose_name if parent is None else parent._child_names.get)(None, self._alias()) + "_"
        if params is not None:
            self._params = ParameterDict(params.prefix, params)
        elif parent is not None:
            self._params = ParameterDict(parent.params.prefix + prefix, parent.params._shared)
        else:
            self._params = ParameterDict(prefix)
        self._prefix = prefix if parent is None else parent.prefix + prefix
        self._child_names: NameManager = NameManager()
        self._children = OrderedDict[str, Any]()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: list[Hook] = []
        self._forward_hooks: list[Hook] = []
        self._active = False

    def __repr__(self) -> str:
        children = "".join(textwrap.indent(f"({name}): {each!r}\n", "  ") for name, each in self._children.items())
        return f"{type(self).__name__}({self._repr_settings()}" + (f"\n{children})" if children else ")")

    def _repr_settings(self) -> str:
        """What `repr` shows of a layer's configuration."""
        return ""

    def __setattr__(self, name: str, value: Any) -> None:
        existing = vars(self).get(name)
        for kind in (Block, Parameter):
            if isinstance(existing, kind) and not isinstance(value, kind):
                raise TypeError(f"{name!r} is a {kind.__name__}, and cannot become a {type(value).__name__}")
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
        super().__setattr__(name, value)

    # Names

    def _alias(self) -> str:
        """The word that its automatic prefix is made from."""
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self._prefix.removesuffix("_")

    @contextlib.contextmanager
    def name_scope(self) -> Iterator[None]:
        """Blocks and nodes that are made inside have this block's prefix before their names."""
        if not self._opens_scope:
            yield
            return
        token = _enclosing.set(self)
        try:
            with Prefix(self.prefix):
                yield
        finally:
            _enclosing.reset(token)

    # Children

    def register_child(self, block: Block, name: str | None = None) -> None:
        self._children[str(len(self._children)) if name is None else name] = block

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls `fn` on every block within this one, and last on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Makes hybrid blocks run as one graph. MXNet's options are accepted and change nothing."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    # Parameters

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        return self._params

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Its parameters and its children's, by their prefixed names; with `select`, those that match that pattern."""
        collected = ParameterDict(self._params.prefix)
        collected.update({name: each for name, each in self.params.items() if re.match(select or "", name)})
        for child in self._children.values():
            collected.update(child.collect_params(select))
        return collected

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Its parameters and its children's, by their paths of attributes, such as `features.0.weight`."""
        start = f"{prefix}." if prefix else ""
        collected = {start + self._saved_name(name): each for name, each in self._reg_params.items()}
        for name, child in self._children.items():
            collected |= child._collect_params_with_prefix(start + name)
        return collected

    def _saved_name(self, attribute: str) -> str:
        return attribute

    def initialize(self, init: Any = None, ctx: Any = None, verbose: bool = False, force_reinit: bool = False) -> None:
        """`init`, by default `Uniform()`, fills the parameters that have no initializer of their own."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def cast(self, dtype: Any) -> None:
        for each in (*self._children.values(), *self.params.values()):
            each.cast(dtype)

    def reset_ctx(self, ctx: Any) -> None:
        """Does nothing: there is one device."""

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Saves the weights under their paths of attributes. With `deduplicate`, a shared one is saved once."""
        parameters = self._collect_params_with_prefix()
        if deduplicate:
            parameters = {name: each for each, name in {each: name for name, each in parameters.items()}.items()}
        ndarray.save(filename, {name: each.data() for name, each in parameters.items()})

    def save_params(self, filename: PathLike) -> None:
        """Saves the weights under their prefixed names, less this block's prefix."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_parameters(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Loads what `save_parameters`, `save_params` or `export` wrote. The names in the file show which it was."""
        arrays = model.untagged(model.load_named(filename))
        by_path, prefixed = self._collect_params_with_prefix(), self.collect_params()
        stripped = {name.removeprefix(self.prefix): each for name, each in prefixed.items()}
        schemes = [by_path, stripped] if any("." in name for name in arrays) else [stripped, by_path]
        parameters = max([*schemes, dict(prefixed)], key=lambda scheme: len(scheme.keys() & arrays.keys()))
        with located(filename):
            load_values(parameters, arrays, allow_missing, ignore_extra, cast_dtype, dtype_source)

    load_params = load_parameters

    # Running

    def register_forward_pre_hook(self, hook: Callable[[Any, Any], object]) -> Hook:
        """Has `hook(block, inputs)` called before each `forward`."""
        return Hook(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[[Any, Any, Any], object]) -> Hook:
        """Has `hook(block, inputs, outputs)` called after each `forward`."""
        return Hook(self._forward_hooks, hook)

    def __call__(self, *args: Any) -> Any:
        for hook in self._forward_pre_hooks:
            hook.function(self, args)
        outputs = self.forward(*args)
        for hook in self._forward_hooks:
            hook.function(self, args, outputs)
        return outputs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} should define forward")

    def summary(self, *inputs: Any) -> None:
        """Runs once, and prints each layer with the shapes of its outputs and its number of weights."""
        table, blocks = Summary(inputs), list[Block]()
        self.apply(blocks.append)
        with contextlib.ExitStack() as undo:
            for block in set(blocks):
                undo.callback(setattr, block, "_active", block._active)
                block._active = False
                if not isinstance(block, Container):
                    undo.enter_context(block.register_forward_hook(table))
            self(*inputs)
        print(table)


class Container(Block):
    """A block that is a list of others."""

    def add(self, *blocks: Block) -> None:
        for block in blocks:
            self.register_child(block)

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __getitem__(self, key: int | slice) -> Any:
        """One block or, for a slice, a new container that shares some."""
        if not isinstance(key, slice):
            return list(self)[key]
        part = type(self)(prefix=self._prefix)
        part.add(*list(self)[key])
        return part
