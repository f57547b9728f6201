"""`gluon.model_zoo.vision`: image classification networks, with the parameter names that MXNet gave them."""

# ruff: noqa: F403  (each family of networks lists its own public names)
from symbols.gluon.model_zoo.vision.alexnet import *
from symbols.gluon.model_zoo.vision.common import Classifier, find_model
from symbols.gluon.model_zoo.vision.densenet import *
from symbols.gluon.model_zoo.vision.inception import *
from symbols.gluon.model_zoo.vision.mobilenet import *
from symbols.gluon.model_zoo.vision.resnet import *
from symbols.gluon.model_zoo.vision.squeezenet import *
from symbols.gluon.model_zoo.vision.vgg import *


def get_model(name: str, **kwargs: object) -> Classifier:
    """Build a network by name.

    Args:
        name: A name such as "resnet50_v2", "mobilenetv2_1.0" or "vgg16_bn".
        **kwargs: `classes` is the number of outputs. `pretrained=True` loads the ImageNet weights from the folder
            `root`, by default `~/.mxnet/models`; they are never downloaded.

    Raises:
        GraphError: There is no model of that name.
        FileError: `pretrained` is true, and the folder does not have the weights.

    Example:
        >>> net = get_model("resnet18_v1", classes=10)
        >>> net.load_parameters("finetuned.params")
    """
    return find_model(name.lower())(**kwargs)
