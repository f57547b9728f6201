"""The table of operator cases: one module for each family, with a list `CASES`.

`case("LayerNorm", "N,T,8", weight("8"), weight("8"), axis=-1)` is a graph of one node. An input is

- a shape as text, for normally distributed float32 data. Letters name the dynamic axes, and `SIZES` gives the two sizes
  at which each is run;
- the result of one of the functions below, for another distribution or element type, or for a saved weight;
- another case, or `case(...)[n]` for one of its outputs, which makes a larger graph.

scripts/record_cases.py imports this package in MXNet's environment, so it may only depend on NumPy.
"""

import importlib
import json
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).parent.parent / "recorded"
SIZES = {"N": (2, 3), "T": (5, 7), "C": (4, 6), "D": (4, 5), "H": (7, 10), "W": (8, 9), "M": (3, 4), "K": (6, 3)}


@dataclass(frozen=True, eq=False)
class Input:
    shape: str
    draw: Callable
    dtype: str
    label: str
    saved: bool = False
    name: str | None = None

    def __repr__(self):
        return f"{self.label}[{self.shape}]" + ("" if self.dtype == "float32" else f":{self.dtype}") + "*" * self.saved

    @property
    def axes(self):
        return tuple(int(axis) if axis.isdigit() else axis for axis in self.shape.split(",") if axis)

    def array(self, rng, run):
        shape = tuple(SIZES[axis][run] if axis in SIZES else axis for axis in self.axes)
        return np.asarray(self.draw(rng, shape)).astype(self.dtype)


def normal(shape, dtype="float32", scale=1):
    return Input(shape, lambda rng, size: rng.normal(0, scale, size), dtype, "" if scale == 1 else f"normal({scale})")


def uniform(shape, low, high, dtype="float32"):
    return Input(shape, lambda rng, size: rng.uniform(low, high, size), dtype, f"uniform({low},{high})")


def integers(shape, low, high, dtype="float32"):
    """Whole numbers from `low` to `high` (exclusive)."""
    return Input(shape, lambda rng, size: rng.randint(low, high, size), dtype, f"integers({low},{high})")


def given(values, dtype="float32"):
    return Input(",".join(map(str, np.shape(values))), lambda rng, size: values, dtype, str(values).replace(" ", ""))


def weight(source, dtype="float32"):
    """Make a shape or an input a weight: it is saved in the checkpoint, and is not an input of the export."""
    return replace(normal(source, dtype) if isinstance(source, str) else source, saved=True)


def label():
    """A loss head's label, for which no value is given."""
    return Input("", None, "float32", "label")


def variable(name):
    """A variable of a subgraph."""
    return Input("", None, "float32", name, name=name)


@dataclass(frozen=True, eq=False)
class Case:
    op: str
    inputs: tuple
    attrs: dict
    subgraphs: tuple = ()
    tolerance: float | None = 1e-4
    reference: Callable | None = None
    numpy_mode: bool = False
    recorded_with: str = "executor"
    slot: int | None = None
    _node: object = field(default_factory=object)

    def __getitem__(self, slot):
        return replace(self, slot=slot)

    def __repr__(self):
        attrs = (f"{key}={value}".replace(" ", "") for key, value in self.attrs.items())
        arguments = " ".join([*map(repr, self.inputs), *attrs, *map(repr, self.subgraphs)])
        return f"{self.op}({arguments})" + ("" if self.slot is None else f"[{self.slot}]")

    @property
    def key(self):
        """The name of the case's recording and the seed of its inputs. A changed case must be recorded again."""
        return zlib.crc32(repr(self).encode())

    @property
    def kind(self):
        """The key of the last node's operator in the table of operators."""
        return f"Custom:{self.attrs['op_type']}" if self.op == "Custom" else self.op

    @property
    def is_numpy(self):
        return self.numpy_mode or self.op.startswith("_np")

    def json(self, outputs=1):
        """The graph's JSON, with the first `outputs` outputs of its last node as heads."""
        document = _document([self[slot] for slot in range(outputs)], {})
        flags = {"is_np_shape": ["int", 1]} if self.is_numpy else {}
        return json.dumps({**document, "attrs": {"mxnet_version": ["int", 10901], **flags}})

    def variables(self):
        """The inputs that have values, by name, in graph order."""
        found = {}
        _document([self], found)
        return {name: source for source, name in found.items() if source.draw}

    def arrays(self, run):
        """The value of each variable in run 0 or 1. Weights are the same in both."""
        return {
            name: source.array(np.random.RandomState([self.key, at, 0 if source.saved else run]), run)
            for at, (name, source) in enumerate(self.variables().items())
        }

    @property
    def runs(self):
        return range(2 if any(axis in SIZES for each in self.variables().values() for axis in each.axes) else 1)

    def operators(self):
        """The names of all operators in the graph and its subgraphs."""
        nested = [*self.inputs, *(head for heads in self.subgraphs for head in heads)]
        return {self.kind}.union(*(each.operators() for each in nested if isinstance(each, Case)))


def case(
    op, /, *inputs, subgraphs=(), tolerance=1e-4, reference=None, numpy_mode=False, recorded_with="executor", **attrs
):
    """Describe one node.

    Args:
        subgraphs: For a control flow operator, the heads of each subgraph.
        tolerance: The relative tolerance. With None, for a random operator, only shapes and types are compared.
        reference: A function from the input arrays to the outputs, for a case that MXNet 1.9.1 cannot run on a CPU or
            computes wrongly. Nothing is recorded for such a case.
        numpy_mode: Whether the graph is saved with NumPy's shape semantics. It always is for an `_np*` operator.
        recorded_with: "call" or "in-place call" for an operator that MXNet's executor cannot run.
    """
    inputs = tuple(normal(each) if isinstance(each, str) else each for each in inputs)
    return Case(op, inputs, attrs, tuple(subgraphs), tolerance, reference, numpy_mode, recorded_with)


def row_sparse(source):
    """An input in sparse storage, for the operators that MXNet runs only on that."""
    return case("cast_storage", source, stype="row_sparse")


def _document(heads, variables):
    nodes, positions = [], {}

    def entry(source):
        identity = source if isinstance(source, Input) else source._node
        if identity not in positions:
            if isinstance(source, Input):
                variables[source] = source.name or f"x{len(variables)}"
                node = {"op": "null", "name": variables[source], "inputs": []}
            else:
                inputs = [entry(each) for each in source.inputs]
                attrs = {key: str(value) for key, value in source.attrs.items()}
                node = {"op": source.op, "name": f"node{len(nodes)}", "attrs": attrs, "inputs": inputs}
                if source.subgraphs:
                    node["subgraphs"] = [_document(each, {}) for each in source.subgraphs]
            positions[identity] = len(nodes)
            nodes.append(node)
        return [positions[identity], getattr(source, "slot", None) or 0, 0]

    entries = [entry(head) for head in heads]
    arg_nodes = [at for at, node in enumerate(nodes) if node["op"] == "null"]
    return {"nodes": nodes, "arg_nodes": arg_nodes, "heads": entries}


def families():
    return [module.name for module in pkgutil.iter_modules(__path__)]


def cases_of(family):
    return importlib.import_module(f"{__name__}.{family}").CASES
