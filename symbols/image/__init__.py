"""`mx.image`: reading, resizing and cropping images, which are arrays of shape (height, width, channels)."""

from symbols.image.augmenters import Augmenter, CastAug, CenterCropAug, ColorNormalizeAug, CreateAugmenter, ForceResizeAug, ResizeAug, SequentialAug
from symbols.image.iterator import ImageIter
from symbols.image.image import (
    center_crop,
    color_normalize,
    copyMakeBorder,
    fixed_crop,
    imdecode,
    imread,
    imresize,
    resize_short,
    scale_down,
)

__all__ = ["Augmenter","CastAug","CenterCropAug","ColorNormalizeAug","CreateAugmenter","ForceResizeAug","ResizeAug","SequentialAug","ImageIter",
    "center_crop",
    "color_normalize",
    "copyMakeBorder",
    "fixed_crop",
    "imdecode",
    "imread",
    "imresize",
    "resize_short",
    "scale_down",
]
