"""One call of a network, seen as a function from named arrays to a list of arrays."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from mx2onnx.programs.identity import Digests, Identity
from mx2onnx.programs.scope import Scope
from mx2onnx.source.inputs.guessing import complete_inputs
from mx2onnx.source.inputs.spec import Input
from mx2onnx.source.model import Source
from mx2onnx.source.naming import plain_name
from symbols.core.dims import Array
from symbols.core.graph import Graph
from symbols.formats.archives import File
from symbols.formats.checkpoint import prefix_of
from symbols.formats.symbol_json import file_of
from symbols.gluon import Parameter
from symbols.ndarray import NDArray
from symbols.ndarray.interception import GraphCall
from symbols.ndarray.storage import Snapshot

F = TypeVar("F")
"""What answers a call: a file, or what is to become one."""

_MAX_MATCHES = 256  # for one network, which is recorded again for a kind of call that has been forgotten


@dataclass(frozen=True)
class Recording:
    """What a call computes. This is all there is to a bound graph, whereas a block's code has further effects."""

    digests: Digests
    unused: Sequence[str] = ()
    """The arrays that the call replaces without reading them."""

    def with_output_names(self, graph: Graph) -> Graph:
        return graph

    def outputs(self, call: Any, returned: Any) -> list[NDArray]:
        """After a call has run as usual: the arrays that correspond to the graph's outputs."""
        return returned

    def finish(self, call: Any, outputs: list[NDArray]) -> object:
        """The inverse: complete a call that has not run, and return what it would have."""
        return outputs


class Match(NamedTuple, Generic[F]):
    """A file that answers one kind of call, for as long as the `constants` stay the same."""

    key: Hashable
    identity: Identity
    file: F
    recording: Recording
    constants: Snapshot


@dataclass
class Memory:
    """What is known about one network. It is kept in that object, so that the two are freed together."""

    interceptor: object = None
    lock: threading.RLock = field(default_factory=threading.RLock)
    matches: deque[Match[Any]] = field(default_factory=lambda: deque(maxlen=_MAX_MATCHES))
    scope: Scope | None = None
    argument_names: dict[int, list[str]] = field(default_factory=dict)
    """By the number of positional arguments. Reading a signature is too slow to do for every call."""
    refusals: dict[Hashable, Any] = field(default_factory=dict)
    """The keys of the calls that stay in Python, each with the reason."""
    has_too_many_graphs: bool = False

    def refuse(self, key: Hashable, reason: object) -> None:
        if len(self.refusals) >= _MAX_MATCHES:
            self.refusals.clear()
        self.refusals[key] = reason

    def __reduce__(self) -> tuple[type[Memory], tuple[()]]:
        return Memory, ()  # a copy of the network starts anew

    @classmethod
    def of(cls, network: object, interceptor: object) -> Memory:
        # `setdefault` gives two threads the same one.
        memory = vars(network).get("_memory") or vars(network).setdefault("_memory", cls(interceptor))
        if memory.interceptor is not interceptor:
            memory = vars(network)["_memory"] = cls(interceptor)
        return memory


class NetworkCall(ABC):
    """A call that has not run yet.

    Attributes:
        key: Equal for two calls of one network whose Python code does the same, given the same arrays.
        arguments: The arrays that are inputs in any case.
        arrays: Those, and all others that the call can read, such as weights.
    """

    key: Hashable = None
    arguments: Mapping[str, NDArray]
    arrays: Mapping[str, NDArray]

    def __init__(self, memory: Memory, run: Callable[[], object]) -> None:
        self.memory, self.run = memory, run

    @property
    @abstractmethod
    def name(self) -> str:
        """The name of the network's class or checkpoint."""

    @property
    def initial_weights(self) -> list[Parameter]:
        """The weights that have only been initialized, and not loaded."""
        return []

    @abstractmethod
    def to_source(self) -> tuple[Source, bool]:
        """The model, with as many dynamic axes as are right, and whether it was traced."""

    @abstractmethod
    def record(self, inputs: Sequence[Input], is_traced: bool) -> Recording:
        """Record the call once, as `to_source` did in the end, without changing the network."""

    def remembered(self) -> Match[Any] | None:
        """The match of an earlier call, if it holds for this one."""
        for match in self.memory.matches:
            if match.key == self.key and match.identity.fits(self.arrays):
                if match.constants.matches(self.arrays):
                    return match
                self.memory.matches.remove(match)
                return None
        return None

    def search(self, files: Iterable[tuple[Identity, F]]) -> tuple[Match[F] | None, list[tuple[Identity, Digests]]]:
        """Find the file that answers this call. Also returns those that take its inputs, with the call's digests."""
        recordings: dict[Hashable, Recording | None] = {}
        others = []
        for identity, file in files:
            if self.arguments.keys() <= {spec.name for spec in identity.inputs} and identity.fits(self.arrays):
                method = tuple(identity.inputs), identity.is_traced
                if method not in recordings:
                    recordings[method] = self.try_record(*method)
                if (recording := recordings[method]) and recording.digests == identity.digests:
                    return self.remember(identity, file, recording), []
                others += [(identity, recording.digests)] if recording else []
        return None, others

    def try_record(self, inputs: Sequence[Input], is_traced: bool) -> Recording | None:
        """`None` if the call cannot be recorded in this way, which shows that the file is another network's."""
        return self.record(inputs, is_traced)

    def remember(self, identity: Identity, file: F, recording: Recording) -> Match[F]:
        varying = {*(spec.name for spec in identity.inputs), *recording.unused}
        constants = Snapshot({name: array for name, array in self.arrays.items() if name not in varying})
        self.memory.matches.appendleft(Match(self.key, identity, file, recording, constants))
        return self.memory.matches[0]


class BoundGraphCall(NetworkCall):
    """A call of a `Module`, an `Executor` or a `FeedForward` model."""

    def __init__(self, call: GraphCall, memory: Memory) -> None:
        super().__init__(memory, call.run)
        self._graph = graph = call.graph
        self.arrays = call.arrays
        self.arguments = {name: call.arrays[name] for name in call.inputs if name in graph.input_names}
        self.key = tuple(self.arguments)

    @property
    def name(self) -> str:
        return checkpoint_name(self._graph) or plain_name(self._graph.heads[0])

    def to_source(self) -> tuple[Source, bool]:
        source = Source(self._graph, self._weights(), call_order=list(self.arguments))
        given = [Input(name, None, x._data.dtype, x.shape) for name, x in self.arguments.items()]
        inputs, _ = complete_inputs(source, given, declared_are_examples=True)
        return replace(source, inputs=inputs), False

    def record(self, inputs: Sequence[Input], is_traced: bool) -> Recording:
        return Recording(Digests.of(self._graph, self._weights()))

    def _weights(self) -> dict[str, Array]:
        return {name: self.arrays[name]._data for name in self._graph.input_names if name not in self.arguments}


def checkpoint_name(graph: Graph) -> str | None:
    return prefix_of(File(path, path)) if (path := file_of(graph)) else None
