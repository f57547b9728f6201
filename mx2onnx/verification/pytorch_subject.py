"""Generated PyTorch code as the subject of a verification.

The outputs come from the files as `load()` returns them. For the check of each node, the same statements are run one at
a time, with the layers of that loaded model.
"""

from __future__ import annotations

import functools
import runpy
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch

from mx2onnx.distance import error
from mx2onnx.ir.evaluator import Evaluator, RuntimeFailure
from mx2onnx.pytorch.bodies import write_body
from mx2onnx.pytorch.classes import reserved_variables
from mx2onnx.pytorch.code import Bindings
from mx2onnx.pytorch.program import Function, Member, Statement, Value, Weight, free_values, total
from mx2onnx.pytorch.writer import GeneratedModel
from mx2onnx.source.naming import Names
from mx2onnx.source.preparation import PreparedModel
from mx2onnx.verification.distributions import Draw
from mx2onnx.verification.feeds import Feed
from mx2onnx.verification.inner_run import InnerRun
from mx2onnx.verification.subject import Subject
from symbols.core.dims import Array, Type
from symbols.core.graph import Graph, Node, Output
from symbols.ops.control_flow import ControlFlow

_MESSAGE_LENGTH = 600
_generator_lock = threading.RLock()  # PyTorch has one random generator for all threads


class PyTorchSubject(Subject):
    runtime = "PyTorch"
    libraries = ("torch", "safetensors")
    right_in_parts = "each layer is right by itself, but the generated model as a whole is not"

    def __init__(self, model: PreparedModel, generated: GeneratedModel, code: Path, weights: Path, seed: int) -> None:
        self.source, self.generated, self.seed = model.source, generated, seed
        self.inputs, self.output_names = model.inputs, Names(model.source.graph).heads
        self.files = {"code": code, "weights": weights}
        self._compiled: dict[Statement, Callable[..., torch.Tensor]] = {}

    def find_defect(self) -> str | None:
        try:
            with _running("the generated code"), _Generator(self.seed).active():
                self.namespace = runpy.run_path(str(self.files["code"]))
                self.module = self.namespace["load"](self.files["weights"])
        except RuntimeFailure as failure:
            return str(failure)
        return None

    def member(self, member: Member) -> object:
        """The layer or the weight in the loaded model."""
        return functools.reduce(getattr, self.generated.paths[member].split("."), self.module)

    def compiled(self, statement: Statement) -> Callable[..., torch.Tensor]:
        """A function that runs one statement. It takes the values that the statement reads, and then its members."""
        if statement not in self._compiled:
            operands: Bindings = {x: f"operands[{at}]" for at, x in enumerate([*statement.reads, *statement.members])}
            alone = Function("run", [], [statement], statement.targets)
            lines = write_body(alone, [], operands, [*reserved_variables(), "operands"])
            namespace = {"torch": torch, "F": torch.nn.functional, **self.namespace, "self": self.module}
            exec("\n    ".join(["def run(*operands):", *lines]), namespace)  # our own code, as in the file
            self._compiled[statement] = namespace["run"]
        return self._compiled[statement]

    def run_whole(self, feeds: Sequence[Mapping[str, Array]]) -> list[list[Array]]:
        return list(map(self._run, feeds))

    def open_whole(self) -> nullcontext[Evaluator]:
        return nullcontext(Evaluator(self.runtime, self._run))

    def _run(self, feed: Mapping[str, Array]) -> list[Array]:
        with _running("the generated code"), _Generator(self.seed).active():
            results = self.module(*(_to_tensor(feed[spec.name]) for spec in self.inputs))
            return [x.detach().numpy() for x in (results if isinstance(results, tuple) else [results])]

    def inner_run(self, feed: Feed, is_realistic: bool = True) -> InnerRun:
        arrays = {**self.source.weights, **feed.arrays}
        return _Run(self, self.generated.program.forward, self.source.graph, arrays, feed.types, (), is_realistic)

    def wrong_weights(self, tolerance: float) -> dict[Node, str]:
        loaded, problems = self.module.state_dict(), dict[Node, str]()
        for statement in self.generated.program.forward.statements:
            for member in statement.members:
                for key, stored in member.state.items():
                    name = f"{self.generated.paths[member]}.{key}".rstrip(".")
                    if statement.node and (distance := error(loaded[name].numpy(), stored.array)) > tolerance:
                        problems.setdefault(statement.node, f"its weight {name!r} is off by {distance:.2g}")
        return problems


class _Run(InnerRun):
    """Runs a function's statements in order, only as far as it must, and keeps only the values that it still needs."""

    def __init__(
        self,
        subject: PyTorchSubject,
        function: Function,
        graph: Graph,
        arrays: Mapping[str, Array],
        types: Mapping[Output, Type],
        parents: tuple[Node, ...],
        is_realistic: bool,
    ) -> None:
        names = Names(graph).tensors
        super().__init__(
            graph=graph, arrays=arrays, types=types, names=names, parents=parents, is_realistic=is_realistic
        )
        self._subject, self._function, self._generator = subject, function, _Generator(subject.seed)
        self._pending = deque(function.statements)
        self._values: dict[Value, torch.Tensor] = {}
        for node in graph.live_nodes:
            if node.is_variable and not isinstance(value := function.values[Output(node)], Weight):
                self._values[value] = _to_tensor(arrays[node.name])
                if value.uncast:
                    self._values[value.uncast] = _to_tensor(arrays[node.name].astype(value.uncast.dtype))
        self._available = {*self._values, *(x for statement in function.statements for x in statement.targets)}
        self._readers = total(statement.reads for statement in function.statements)
        self._readers.update(function.values[x] for node in graph.steps for x in node.outputs)

    def has_results(self, node: Node) -> list[bool]:
        return [self._function.values[x] in self._available for x in node.outputs]

    def take_results(self, node: Node) -> list[Array | None]:
        values = [self._function.values[x] for x in node.outputs]
        while any(x in self._available and x not in self._values for x in values):
            statement = self._pending.popleft()
            with self._generator.active():
                self._execute(statement, self._values)
            if not statement.is_random:  # it will be run again
                self._release(statement.reads)
        with _running(node):
            results = [self._values[x].detach().numpy() if x in self._available else None for x in values]
        self._release(Counter(values))
        return results

    @contextmanager
    def open_sampler(self, node: Node) -> Iterator[Draw]:
        statements = [statement for statement in self._function.statements if statement.node is node]
        results = [self._function.values[x] for x in node.outputs]
        generator = _Generator(self._subject.seed + 1)

        def draw() -> list[Array]:
            values = {x: self._values[x] for x in free_values(statements)}
            with generator.active():
                for statement in statements:
                    self._execute(statement, values)
            return [values[x].detach().numpy() for x in results if x in self._available]

        yield draw

    def subgraph_runs(self, node: Node, op: ControlFlow, operands: Sequence[Array]) -> Iterator[InnerRun]:
        for index, (graph, passes) in enumerate(zip(op.subgraphs, self.subgraph_passes(op, operands))):
            function = self._subject.generated.program.subgraphs.get((node, index))
            if function is None or not any(self.has_results(node)):
                continue
            for _, _, arrays, types, is_realistic in passes:
                yield _Run(self._subject, function, graph, arrays, types, (*self.parents, node), is_realistic)

    def _execute(self, statement: Statement, values: dict[Value, torch.Tensor]) -> None:
        operands = [*(values[x] for x in statement.reads), *map(self._subject.member, statement.members)]
        with _running(statement.node):
            results = self._subject.compiled(statement)(*operands)
        values.update(zip(statement.targets, results if len(statement.targets) > 1 else [results]))

    def _release(self, reads: Counter[Value]) -> None:
        self._readers.subtract(reads)
        for value in reads:
            if not self._readers[value]:
                self._values.pop(value, None)


class _Generator:
    """A stream of random numbers that is independent of other runs, and leaves the caller's generator as it was."""

    def __init__(self, seed: int) -> None:
        self._state = torch.Generator().manual_seed(seed % 2**64).get_state()

    @contextmanager
    def active(self) -> Iterator[None]:
        with _generator_lock, torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self._state)
            yield
            self._state = torch.get_rng_state()


@contextmanager
def _running(subject: object) -> Iterator[None]:
    try:
        with torch.no_grad():
            yield
    except MemoryError:
        raise
    except Exception as failure:  # PyTorch raises many kinds, and a plugin's code any
        message = " ".join(str(failure).split())[:_MESSAGE_LENGTH]
        if "can't allocate memory" in message:
            raise MemoryError("PyTorch could not allocate what it needs to verify the model") from None
        raise RuntimeFailure(f"PyTorch cannot run {subject}: {type(failure).__name__}: {message}") from None


def _to_tensor(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.array(array, order="C"))
