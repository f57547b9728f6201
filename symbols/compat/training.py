"""Placeholders for MXNet's training interface.

Libraries import and subclass these names even when they only run inference. Each name in the table can be imported
and subclassed, and raises an error when it is used. A name that is not in the table raises `AttributeError`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import ClassVar, NoReturn, TypeVar

from symbols.core.errors import inference_only
from symbols.gluon.loss import Loss
from symbols.gluon.nn import HybridBlock
from symbols.metric import EvalMetric

_Class = TypeVar("_Class", bound=type)


class _Placeholder:
    """Raises an error as soon as it is created."""

    _mxnet_name: ClassVar[str]

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._refuse()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise inference_only(self._mxnet_name)


class _BlockPlaceholder(_Placeholder, HybridBlock):
    """Raises an error only when it is called, because models create their losses and augmentations in `__init__`."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        HybridBlock.__init__(self)

    def forward(self, *args: object) -> NoReturn:
        self._refuse()


class _LossPlaceholder(_BlockPlaceholder, Loss):
    """A `_BlockPlaceholder` that is also a `Loss`."""


class _MetricPlaceholder(_Placeholder, EvalMetric):
    """Raises an error only when it is updated, because libraries create their metrics in advance."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        EvalMetric.__init__(self, type(self).__name__.lower())

    def update(self, labels: object, preds: object) -> NoReturn:
        self._refuse()


_AMP = "init init_trainer scale_loss unscale convert_model convert_hybrid_block convert_symbol"

# Each row: the modules, the base of their classes, and the names. A name in lower case is a function.
_TRAINING_NAMES: list[tuple[str, type[_Placeholder], str]] = [
    ("callback", _Placeholder, "ProgressBar Speedometer do_checkpoint log_train_metric module_checkpoint"),
    ("contrib.amp contrib.amp.amp", _Placeholder, _AMP),
    ("contrib.quantization", _Placeholder, "quantize_model quantize_model_mkldnn quantize_net quantize_net_v2"),
    ("gluon gluon.trainer", _Placeholder, "Trainer"),
    ("gluon.data.dataloader", _Placeholder, "_MultiWorkerIter"),
    (
        "gluon.data.vision.transforms",
        _BlockPlaceholder,
        """RandomApply RandomBrightness RandomColorJitter RandomContrast RandomFlipLeftRight RandomFlipTopBottom
        RandomHue RandomLighting RandomResizedCrop RandomRotation RandomSaturation""",
    ),
    (
        "gluon.loss",
        _LossPlaceholder,
        """CTCLoss CosineEmbeddingLoss HingeLoss HuberLoss KLDivLoss L1Loss L2Loss LogisticLoss PoissonNLLLoss SDMLLoss
        SigmoidBCELoss SigmoidBinaryCrossEntropyLoss SoftmaxCELoss SoftmaxCrossEntropyLoss SquaredHingeLoss
        TripletLoss""",
    ),
    ("gluon.utils", _Placeholder, "clip_global_norm"),
    (
        "image image.image",
        _Placeholder,
        """BrightnessJitterAug ColorJitterAug ContrastJitterAug CreateDetAugmenter HorizontalFlipAug HueJitterAug
        ImageDetIter LightingAug RandomCropAug RandomGrayAug RandomOrderAug RandomSizedCropAug SaturationJitterAug
        random_crop random_rotate random_size_crop""",
    ),
    ("io", _Placeholder, "ImageDetRecordIter LibSVMIter MNISTIter MXDataIter PrefetchingIter ResizeIter"),
    ("kvstore kv", _Placeholder, "KVStore create"),
    ("lr_scheduler", _Placeholder, "CosineScheduler FactorScheduler LRScheduler MultiFactorScheduler PolyScheduler"),
    (
        "metric",
        _MetricPlaceholder,
        "CrossEntropy CustomMetric F1 Loss MCC NegativeLogLikelihood PCC PearsonCorrelation Perplexity",
    ),
    ("monitor mon", _Placeholder, "Monitor"),
    ("ndarray.contrib", _Placeholder, "adamw_update mp_adamw_update multi_adamw_update multi_mp_adamw_update"),
    (
        "optimizer optimizer.optimizer",
        _Placeholder,
        """AdaDelta AdaGrad Adam Adamax DCASGD FTML Ftrl LAMB LARS LBSGD NAG Nadam Optimizer RMSProp SGD SGLD Signum
        Updater create get_updater""",
    ),
    ("profiler", _Placeholder, "dump dumps pause resume set_config set_state"),
]


def add_placeholders() -> None:
    """Adds every name in the table to its modules, and creates the modules that exist only for training."""
    for paths, base, names in _TRAINING_NAMES:
        modules = [_find_or_create_module(f"symbols.{path}") for path in paths.split()]
        for name in names.split():
            placeholder = _placeholder(modules[0], name, base)
            for module in modules:
                setattr(module, name, placeholder)
    # Libraries register their optimizers while they are imported.
    optimizer = sys.modules["symbols.optimizer"]
    vars(optimizer)["register"] = _register_optimizer
    optimizer.Optimizer.register = staticmethod(_register_optimizer)


def _register_optimizer(optimizer_class: _Class) -> _Class:
    return optimizer_class


def _placeholder(module: ModuleType, name: str, base: type[_Placeholder]) -> Callable[..., object]:
    mxnet_name = f"mx{module.__name__.removeprefix('symbols')}.{name}"
    doc = "Not available: it is only needed for training."
    if not name.islower():
        return type(name, (base,), {"_mxnet_name": mxnet_name, "__module__": module.__name__, "__doc__": doc})

    def function(*args: object, **kwargs: object) -> NoReturn:
        raise inference_only(mxnet_name)

    function.__name__, function.__doc__ = name, doc
    return function


def _find_or_create_module(name: str) -> ModuleType:
    if name not in sys.modules:
        parent, _, child = name.rpartition(".")
        sys.modules[name] = ModuleType(name, "Placeholders for a part of MXNet that is only needed for training.")
        setattr(sys.modules[parent], child, sys.modules[name])
    return sys.modules[name]
