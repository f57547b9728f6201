"""Recording the networks that a program calls, with some of their inputs and results."""

from __future__ import annotations

import contextlib
import random
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mx2onnx.programs.calls import Match, Memory, NetworkCall
from mx2onnx.programs.identity import Identity
from mx2onnx.programs.intercepting import Interceptor
from mx2onnx.results import Failure
from mx2onnx.source.model import Source, array_digest
from symbols.core.dims import Array
from symbols.core.errors import UnsupportedError
from symbols.gluon import Parameter
from symbols.ndarray.interception import suspended

MAX_GRAPHS_OF_A_NETWORK = 32
MAX_GRAPHS = 1000


class Budget(NamedTuple):
    """How many calls to keep for each graph, and how many bytes of them. One call is always kept."""

    calls: int
    size: int


FOR_VERIFYING = Budget(4, 1 << 26)
FOR_CALIBRATING = Budget(100, 1 << 30)


class Sample(NamedTuple):
    inputs: dict[str, Array]
    outputs: list[Array]

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(array.shape for array in self.inputs.values())


class _Caller:
    """A block that could not be recorded, during one of its calls."""

    def __init__(self, name: str, failure: Failure) -> None:
        self.name, self.failure, self.has_networks = name, failure, False


_callers = ContextVar[Sequence[_Caller]]("callers", default=())


@dataclass(eq=False)
class Captured:
    """One graph with its weights, which is to become a file."""

    identity: Identity
    source: Source
    owner: Memory
    """That of the network whose call was the first."""
    initial_weights: Sequence[Parameter]
    """The weights that had only been initialized at that time."""
    callers: dict[str, str] = field(default_factory=dict)
    """The blocks around it that could not be recorded, each with the reason."""
    samples: list[Sample] = field(default_factory=list)
    calls: int = 0

    @property
    def is_warm_up(self) -> bool:
        """Programs call a new block once so that its weights get their shapes, and load the real weights afterwards."""
        return any(not parameter._is_initial for parameter in self.initial_weights)


class Recorder(Interceptor):
    """Lets each call run as usual, and records it.

    A graph is recorded just before its first call, because the program may change the network afterwards.
    """

    def __init__(self, budget: Budget) -> None:
        self.captured: list[Captured] = []
        self.failures: dict[str, Failure] = {}
        """Why a network has no graph, by its name."""
        self._budget, self._random, self._lock = budget, random.Random(0), threading.Lock()
        self._weights: dict[str, Array] = {}

    def answer(self, call: NetworkCall, lock: contextlib.ExitStack) -> object:
        match = call.remembered() or call.memory.refusals.get(call.key) or self._record(call)
        if isinstance(match, Failure):
            return self._run_unrecorded(call, match)
        inputs = {spec.name: call.arrays[spec.name].asnumpy() for spec in match.identity.inputs}
        with suspended():
            returned = call.run()
        outputs = [array.asnumpy() for array in match.recording.outputs(call, returned)]
        self._keep(match.file, Sample(inputs, outputs))
        for caller in _callers.get():
            caller.has_networks, match.file.callers[caller.name] = True, caller.failure.message
        return returned

    def _record(self, call: NetworkCall) -> Match[Captured] | Failure:
        try:
            with suspended():
                return call.search([(found.identity, found) for found in self.captured])[0] or self._add(call)
        except Exception as error:  # whatever goes wrong here, the program goes on
            return Failure.from_exception(error)

    def _add(self, call: NetworkCall) -> Match[Captured]:
        own = [captured for captured in self.captured if captured.owner is call.memory]
        if len(own) >= MAX_GRAPHS_OF_A_NETWORK or len(self.captured) >= MAX_GRAPHS or call.memory.has_too_many_graphs:
            call.memory.has_too_many_graphs = True
            call.memory.matches.clear()
            self.captured = [captured for captured in self.captured if captured not in own]
            raise UnsupportedError(
                f"its calls need more than {MAX_GRAPHS_OF_A_NETWORK} different graphs, or the program's more than "
                f"{MAX_GRAPHS:,}; pass the values that change from call to call as NDArrays"
            )
        source, is_traced = call.to_source()
        recording = call.record(source.inputs, is_traced)
        identity = Identity(call.name, source.inputs, is_traced, recording.digests)
        if not identity.fits(call.arrays):
            raise UnsupportedError("its graph does not take the shapes that it was called with")
        dtypes = {spec.name: spec.dtype for spec in source.inputs if spec.dtype}
        graph, weights = recording.with_output_names(source.graph), self._copies(source.weights)
        source = replace(source, graph=graph, saved=weights, observed_dtypes=dtypes)
        self.captured.append(captured := Captured(identity, source, call.memory, call.initial_weights))
        return call.remember(identity, captured, recording)

    def _copies(self, weights: Mapping[str, Array]) -> dict[str, Array]:
        """The program may load other weights into the same arrays. Graphs with equal weights share one copy."""
        digests = {name: array_digest(array) for name, array in weights.items()}
        self._weights |= {key: weights[name].copy() for name, key in digests.items() if key not in self._weights}
        return {name: self._weights[key] for name, key in digests.items()}

    def _run_unrecorded(self, call: NetworkCall, failure: Failure) -> object:
        """Run the call, and record the networks that it calls in its place."""
        caller = _Caller(call.name, failure)
        token = _callers.set([*_callers.get(), caller])
        try:
            returned = call.run()
        finally:
            _callers.reset(token)
        call.memory.refuse(call.key, failure)  # only now, since a call with bad arguments says nothing about others
        if not caller.has_networks:
            self.failures.setdefault(caller.name, failure)
        return returned

    def _keep(self, captured: Captured, sample: Sample) -> None:
        """Keep a random selection of the calls, with as many different shapes as possible."""
        size = sum(array.nbytes for array in (*sample.inputs.values(), *sample.outputs))
        with self._lock:
            captured.calls += 1
            kept, shapes = captured.samples, Counter(earlier.shapes for earlier in captured.samples)
            position = self._random.randrange(captured.calls)
            if not kept or len(kept) < min(self._budget.calls, self._budget.size // max(size, 1)):
                kept.append(sample)
            elif sample.shapes not in shapes and max(shapes.values()) > 1:
                kept[max(range(len(kept)), key=lambda at: (shapes[kept[at].shapes], at))] = sample
            elif position < len(kept) and (shapes[kept[position].shapes] > 1 or sample.shapes not in shapes):
                kept[position] = sample
