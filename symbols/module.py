"""The inference loop of scripts from before Gluon: `mx.mod`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from symbols import model, ndarray
from symbols.core.dims import Type
from symbols.core.errors import GraphError, inference_only, located, require, suggestion
from symbols.core.graph import Node
from symbols.core.infer import infer
from symbols.executor import Runner, allocate
from symbols.formats.atomic import PathLike
from symbols.initializer import Fill, InitDesc, Uniform
from symbols.io import DataBatch, DataDesc
from symbols.ndarray.ndarray import NDArray, as_ndarray, type_of
from symbols.symbol.symbol import Symbol, declared_type, graph_of, known_shape

__all__ = ["Module"]

Weights = Mapping[str, NDArray]
_DEFAULT_INITIALIZER = Uniform(0.01)


class Module:
    """A graph with its weights: `bind`, `set_params`, then `forward` and `get_outputs` for each batch.

    A batch may be of any shape that the weights allow. A label that only training reads is never needed.
    """

    def __init__(
        self,
        symbol: Symbol,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: object = None,
        context: object = None,
        work_load_list: object = None,
        fixed_param_names: object = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        self.symbol, self.output_names = symbol, symbol.list_outputs()
        self.data_names, self.label_names = list(data_names or ()), list(label_names or ())
        arguments = symbol.list_arguments()
        for name in (*self.data_names, *(state_names or ())):
            require(name in arguments, f"the graph has no input {name!r}{suggestion(name, arguments)}")
        self.binded = self.params_initialized = self.for_training = False
        self.data_shapes: list[DataDesc] = []
        self.label_shapes: list[DataDesc] | None = None
        self._graph = graph_of(symbol)
        fed = {*self.data_names, *self.label_names, *(state_names or ())}
        self._weight_names = [name for name in self._graph.input_names if name not in fed]
        self._run = Runner(self._graph)
        self._weights: dict[str, NDArray] = {}
        self._inputs: dict[str, NDArray] = {}
        self._outputs: list[NDArray] = []

    @staticmethod
    def load(prefix: PathLike, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """A module with the graph and weights of a checkpoint. It still has to be bound."""
        symbol, arg_params, aux_params = model.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._weights, module.params_initialized = arg_params | aux_params, True
        return module

    # Shapes

    # Private in MXNet too, but its tutorials pass them to `bind`.
    _data_shapes = property(lambda self: self.data_shapes)
    _label_shapes = property(lambda self: self.label_shapes)

    def bind(
        self,
        data_shapes: Iterable[Any],
        label_shapes: Iterable[Any] | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: object = "write",
    ) -> None:
        """Works out the weights' shapes from the inputs', each a `DataDesc` or a pair of name and shape."""
        if self.binded and not force_rebind:
            return
        if shared_module:
            self._weights, self.params_initialized = dict(shared_module._weights), shared_module.params_initialized
        if self.params_initialized:
            self._require_all(self._weights)
        self.reshape(data_shapes, label_shapes)
        self.binded, self.for_training = True, for_training

    def reshape(self, data_shapes: Iterable[Any], label_shapes: Iterable[Any] | None = None) -> None:
        data, labels = ([_described(each) for each in shapes or ()] for shapes in (data_shapes, label_shapes))
        names = sorted(each.name for each in data)
        require(names == sorted(self.data_names), f"there are shapes for {names}, and data_names is {self.data_names}")
        given = {each.name: declared_type(each.shape, each.dtype) for each in data + labels}
        zeros = allocate(self._graph, {name: type_of(x) for name, x in self._weights.items()} | given)
        self._weights = {name: self._weights.get(name, zeros[name]) for name in self._weight_names}
        self._inputs = {name: x for name, x in zeros.items() if name not in self._weights}
        self.data_shapes, self.label_shapes = data, labels or None

    @property
    def output_shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        self._require_bound()
        given: dict[str, Type] = {name: type_of(x) for name, x in (self._weights | self._inputs).items()}
        types = infer(self._graph, given)
        return [(head.name, known_shape(types[head])) for head in self._graph.heads]

    def _require_bound(self) -> None:
        require(self.binded, "call bind first")

    # Weights

    def _require_all(self, given: Weights) -> None:
        missing = [name for name in self._weight_names if name not in given]
        require(not missing, f"no value was given for {', '.join(map(repr, missing[:10]))}")

    def init_params(
        self,
        initializer: Fill | None = _DEFAULT_INITIALIZER,
        arg_params: Weights | None = None,
        aux_params: Weights | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copies the weights that are given, and fills the others. One that the graph does not read is passed over."""
        self._require_bound()
        if self.params_initialized and not force_init:
            return
        given, attrs = {**(arg_params or {}), **(aux_params or {})}, self.symbol.attr_dict()
        if not allow_missing and (initializer is None or (arg_params is not None and aux_params is not None)):
            self._require_all(given)
        for name, weight in self._weights.items():
            with located(repr(name)):
                if name in given:
                    as_ndarray(given[name]).copyto(weight)
                elif initializer is not None:
                    initializer(InitDesc(name, attrs.get(name)), weight)
        self.params_initialized = True

    def set_params(
        self,
        arg_params: Weights,
        aux_params: Weights | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copies the weights. With `allow_missing`, a name that the graph lacks is an error unless `allow_extra`."""
        if allow_missing and not allow_extra:
            inputs = self.symbol.list_inputs()
            for name in {*arg_params, *(aux_params or ())} - set(inputs):
                raise GraphError(f"the graph has no weight {name!r}{suggestion(name, inputs)}")
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def get_params(self) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """The arguments and the auxiliary states."""
        return model.by_role(self._graph, self._weights)

    def load_params(self, fname: PathLike) -> None:
        self.set_params(model.untagged(model.load_named(fname)), {})

    def save_params(self, fname: PathLike) -> None:
        ndarray.save(fname, model.tagged(*self.get_params()))

    def save_checkpoint(self, prefix: PathLike, epoch: int, save_optimizer_states: bool = False) -> None:
        model.save_checkpoint(prefix, epoch, self.symbol, *self.get_params())

    # Running

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Runs on anything that has a list of arrays as its `data`."""
        self._require_bound()
        require(self.params_initialized, "call set_params or init_params first")
        if is_train:
            raise inference_only("training")
        if is_train is None and self.for_training and any(map(_differs_in_training, self._graph.steps)):
            raise inference_only("training, which MXNet does unless given for_training=False or is_train=False,")
        require(len(data_batch.data) == len(self.data_shapes), f"a batch needs an array for each of {self.data_names}")
        fed = dict(zip((each.name for each in self.data_shapes), data_batch.data))
        labels = dict(zip(self.label_names, getattr(data_batch, "label", None) or ()))
        labels = {name: x for name, x in labels.items() if name in self._graph.input_names}
        if any(x.shape != self._inputs[name].shape for name, x in (fed | labels).items()):
            self.reshape(
                *([DataDesc(k, x.shape, self._inputs[k].dtype) for k, x in each.items()] for each in (fed, labels))
            )
        for name, array in (fed | labels).items():
            as_ndarray(array).copyto(self._inputs[name])
        self._outputs = self._run(self._weights | self._inputs)

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        require(self._outputs, "call forward first")
        return [output if merge_multi_context else [output] for output in self._outputs]

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True
    ) -> Iterator[tuple[list[NDArray], int, DataBatch]]:
        """For each batch of an iterator: the outputs without the padding, its number and the batch."""
        if reset:
            eval_data.reset()
        for number, batch in enumerate(islice(eval_data, num_batch)):
            self.forward(batch, is_train=False)
            yield [output[: len(output) - (batch.pad or 0)] for output in self._outputs], number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
    ) -> Any:
        """The first output for one array, or the outputs for all the batches of an iterator."""
        if isinstance(eval_data, NDArray | np.ndarray):
            self.forward(DataBatch([as_ndarray(eval_data)]), is_train=False)
            return self._outputs[0]
        batches = [outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset)]
        if not merge_batches:
            return batches
        merged = [ndarray.concatenate(parts) for parts in zip(*batches)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def fit(self, *args: object, **kwargs: object) -> NoReturn:
        """Always an error."""
        raise inference_only("training")

    backward = forward_backward = init_optimizer = update = fit


def _described(entry: Any) -> DataDesc:
    return entry if isinstance(entry, DataDesc) else DataDesc(*entry)


def _differs_in_training(node: Node) -> bool:
    """Whether it would use the batch's own statistics, drop elements or draw slopes."""
    values = node.op.attributes()
    return bool(values.get("use_global_stats") is False or values.get("p") or values.get("act_type") == "rrelu")
