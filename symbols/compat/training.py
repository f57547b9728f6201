"""Placeholders for MXNet's training interface.

Libraries import and subclass these names even when they only run inference. Each name in the table can be imported
and subclassed, and raises an error when it is used. A name that is not in the table raises `AttributeError`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import ClassVar, NoReturn

from symbols.core.errors import inference_only

# For each module of ours, the names to add to it (under "") and to submodules that exist only for training. Where a
# key has several submodules, MXNet offers the names in each of them. A name in lower case is a function.
_TRAINING_NAMES = {
    "symbols": {
        "callback": "ProgressBar Speedometer do_checkpoint log_train_metric module_checkpoint",
        "executor_manager": "DataParallelExecutorManager _split_input_slice",
        "kvstore kv": "KVStore create",
        "lr_scheduler": "CosineScheduler FactorScheduler LRScheduler MultiFactorScheduler PolyScheduler",
        "monitor mon": "Monitor",
        "optimizer optimizer.optimizer": """AdaDelta AdaGrad Adam Adamax DCASGD FTML Ftrl LAMB LARS LBSGD NAG Nadam
            Optimizer RMSProp SGD SGLD Signum Updater create get_updater""",
        "profiler": "dump dumps pause resume set_config set_state",
    },
    "symbols.base": {"": "NDArrayHandle py_str"},
    "symbols.contrib": {
        "amp amp.amp": "convert_hybrid_block convert_model convert_symbol init init_trainer scale_loss unscale",
        "io": "DataLoaderIter",
        "ndarray": "adamw_update mp_adamw_update multi_adamw_update multi_mp_adamw_update",
        "quantization": "quantize_model quantize_model_mkldnn quantize_net quantize_net_v2",
        "text text.vocab": "Vocabulary",
        "text.embedding": "CustomEmbedding create",
    },
    "symbols.gluon": {"": "Trainer", "trainer": "Trainer"},
    "symbols.gluon.contrib": {"data": "IntervalSampler", "estimator": "Estimator"},
    "symbols.gluon.data.dataloader": {"": "_MultiWorkerIter"},
    "symbols.gluon.data.vision": {"": "CIFAR10 CIFAR100 FashionMNIST MNIST"},
    "symbols.gluon.data.vision.transforms": {
        "": """RandomApply RandomBrightness RandomColorJitter RandomContrast RandomFlipLeftRight RandomFlipTopBottom
            RandomHue RandomLighting RandomResizedCrop RandomRotation RandomSaturation"""
    },
    "symbols.gluon.loss": {
        "": """CTCLoss CosineEmbeddingLoss HingeLoss HuberLoss KLDivLoss L1Loss L2Loss LogisticLoss PoissonNLLLoss
            SDMLLoss SigmoidBCELoss SigmoidBinaryCrossEntropyLoss SoftmaxCELoss SoftmaxCrossEntropyLoss
            SquaredHingeLoss TripletLoss"""
    },
    "symbols.gluon.utils": {"": "clip_global_norm"},
    "symbols.image": {
        "": """BrightnessJitterAug ColorJitterAug ContrastJitterAug CreateDetAugmenter HorizontalFlipAug HueJitterAug
            ImageDetIter LightingAug RandomCropAug RandomGrayAug RandomOrderAug RandomSizedCropAug SaturationJitterAug
            random_crop random_rotate random_size_crop"""
    },
    "symbols.io": {"": "ImageDetRecordIter LibSVMIter MNISTIter MXDataIter PrefetchingIter ResizeIter"},
    "symbols.metric": {"": "CustomMetric F1 Loss MCC PCC PearsonCorrelation"},
    "symbols.model": {"": "BatchEndParam"},
    "symbols.rnn": {"": "BucketSentenceIter do_rnn_checkpoint"},
}

# The few members of placeholders that must work, because libraries use them while importing or during inference.
_WORKING_NAMES: dict[str, dict[str, object]] = {
    "symbols.optimizer": {"register": lambda subclass: subclass},
    "symbols.optimizer.Optimizer": {"register": staticmethod(lambda subclass: subclass)},
    "symbols.contrib.amp.amp": {"_amp_initialized": False},
}


class Placeholder:
    """The base of placeholder classes. Unless a subclass overrides `__init__`, creating an instance is an error."""

    _mxnet_name: ClassVar[str]

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._refuse()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise inference_only(self._mxnet_name)


def add_placeholders(owner: str, base: type[Placeholder] = Placeholder) -> None:
    """Add the table's names to the module `owner` and to its submodules. The classes derive from `base`."""
    for paths, names in _TRAINING_NAMES[owner].items():
        modules = [_submodule(owner, path) for path in paths.split()] or [sys.modules[owner]]
        for name in names.split():
            placeholder = _placeholder(modules[0], name, base)
            for module in modules:
                setattr(module, name, placeholder)


def _placeholder(module: ModuleType, name: str, base: type[Placeholder]) -> Callable[..., object]:
    mxnet_name = f"mx{module.__name__.removeprefix('symbols')}.{name}"
    doc = "A placeholder: it is needed only for training, and raises an error when it is used."
    if not name.islower():
        members = {"_mxnet_name": mxnet_name, "__module__": module.__name__, "__doc__": doc}
        return type(name, (base,), members | _WORKING_NAMES.get(f"{module.__name__}.{name}", {}))

    def function(*args: object, **kwargs: object) -> NoReturn:
        raise inference_only(mxnet_name)

    function.__name__, function.__doc__ = name, doc
    return function


def _submodule(owner: str, path: str) -> ModuleType:
    """Return an importable submodule of `owner`, and create it if necessary."""
    name = f"{owner}.{path}"
    parent, _, child = name.rpartition(".")
    empty = ModuleType(name, "Placeholders for a part of MXNet that is needed only for training.")
    vars(empty).update(_WORKING_NAMES.get(name, {}))
    sys.modules[name] = vars(sys.modules[parent]).setdefault(child, empty)
    return sys.modules[name]
