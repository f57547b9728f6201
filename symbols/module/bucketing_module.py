"""The module that builds a separate graph for each length of input, all with the same weights."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np

from symbols import model, ndarray
from symbols.core.errors import require
from symbols.formats.atomic import PathLike
from symbols.initializer import Fill
from symbols.io import DataBatch, DataDesc
from symbols.module.base_module import DEFAULT_INITIALIZER, BaseModule, PerDevice, Weights
from symbols.module.module import InputShapes, Module
from symbols.name import NameManager
from symbols.ndarray import NDArray
from symbols.runtime.threads import PerThread, setup_lock
from symbols.symbol import Symbol

GraphBuilder: TypeAlias = Callable[..., tuple[Symbol, Sequence[str] | None, Sequence[str] | None]]


class BucketingModule(BaseModule):
    """Runs each batch on the graph for its `bucket_key`, which is usually the length of its sequences.

    Args:
        sym_gen: Takes a key, and returns the graph, the names of its data and the names of its labels.
        default_bucket_key: The key of the graph that `bind` uses. That graph must have all the weights.
        state_names: As in `Module`. The other arguments are about devices and training, and are ignored.
    """

    def __init__(
        self,
        sym_gen: GraphBuilder,
        default_bucket_key: Hashable = None,
        logger: object = logging,
        context: object = None,
        work_load_list: object = None,
        fixed_param_names: object = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: object = None,
        compression_params: object = None,
    ) -> None:
        require(
            default_bucket_key is not None, "BucketingModule needs a default_bucket_key, such as the longest length"
        )
        super().__init__(logger)
        self._sym_gen, self._state_names = sym_gen, state_names
        self._buckets: dict[Hashable, Module] = {}
        self._default = self._bucket(default_bucket_key)
        self._selected = PerThread(self._default)

    @staticmethod
    def load(
        prefix: PathLike,
        epoch: int,
        sym_gen: GraphBuilder,
        default_bucket_key: Hashable,
        state_names: Sequence[str] | None = None,
        **ignored: object,
    ) -> BucketingModule:
        """Create a module with the weights of a checkpoint. It still needs to be bound."""
        module = BucketingModule(sym_gen, default_bucket_key, state_names=state_names)
        arg_params, aux_params = model.load_params(prefix, epoch)
        module._default._adopt_weights(arg_params | aux_params)
        module.params_initialized = True
        return module

    def _bucket(self, key: Hashable) -> Module:
        if key not in self._buckets:
            with NameManager():  # automatic names must be the same in every graph, so that the weights are shared
                graph, data_names, label_names = self._sym_gen(key)
            self._buckets[key] = Module(graph, data_names, label_names, state_names=self._state_names)
        return self._buckets[key]

    # These describe the graph that is in use.
    _current = property(lambda self: self._selected.get())
    symbol = property(lambda self: self._current.symbol)
    data_names = property(lambda self: self._current.data_names)
    output_names = property(lambda self: self._current.output_names)
    data_shapes = property(lambda self: self._current.data_shapes)
    label_shapes = property(lambda self: self._current.label_shapes)
    output_shapes = property(lambda self: self._current.output_shapes)

    def bind(
        self,
        data_shapes: InputShapes,
        label_shapes: InputShapes | None = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: None = None,
        grad_req: object = "write",
    ) -> None:
        """Bind the default graph, as `Module.bind` does. The others are bound when they are first used."""
        self._default.bind(data_shapes, label_shapes, for_training, force_rebind=force_rebind)
        self._selected.set(self._default)
        self.binded, self.for_training = True, self._default.for_training

    def switch_bucket(
        self, bucket_key: Hashable, data_shapes: InputShapes, label_shapes: InputShapes | None = None
    ) -> None:
        """Use the graph for `bucket_key` from now on."""
        require(self.binded, "the module is not bound to input shapes yet; call bind first")
        with setup_lock:
            bucket = self._bucket(bucket_key)
            bucket.bind(data_shapes, label_shapes, shared_module=self._default)
        bucket.for_training, bucket.params_initialized = self.for_training, self.params_initialized
        self._selected.set(bucket)

    def init_params(
        self,
        initializer: Fill | None = DEFAULT_INITIALIZER,
        arg_params: Weights | None = None,
        aux_params: Weights | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        # The weights are written in place, so every bucket sees them.
        self._default.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True

    def get_params(self) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        return self._default.get_params()

    def get_states(self, merge_multi_context: bool = True) -> PerDevice:
        return self._current.get_states(merge_multi_context)

    def set_states(self, states: PerDevice | None = None, value: float | None = None) -> None:
        self._current.set_states(states, value)

    def forward(self, data_batch: DataBatch, is_train: bool | None = None) -> None:
        require(data_batch.bucket_key is not None, "the batch has no bucket_key; pass one to DataBatch")
        with setup_lock:
            names = self._bucket(data_batch.bucket_key).data_names
        shapes = data_batch.provide_data or [DataDesc(name, x.shape) for name, x in zip(names, data_batch.data)]
        self.switch_bucket(data_batch.bucket_key, shapes, data_batch.provide_label)
        self._current.forward(data_batch, is_train)

    def get_outputs(self, merge_multi_context: bool = True) -> PerDevice:
        return self._current.get_outputs(merge_multi_context)

    def save_checkpoint(self, prefix: PathLike, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the weights, `prefix-KEY-symbol.json` for each graph used so far, and their keys."""
        model.save_checkpoint(prefix, epoch, None, *self.get_params())
        for key, bucket in self._buckets.items():
            bucket.symbol.save(f"{prefix}-{key}-symbol.json")
        ndarray.save(f"{prefix}.buckets", NDArray(np.array(list(self._buckets), np.int32)))
