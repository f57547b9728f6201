"""The flags that several commands and the configuration of `export-all` share. Each sets the keyword of its `dest`."""

from __future__ import annotations

import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from pathlib import Path
from typing import Any, cast

from mx2onnx.exporter.targets import DEFAULT_TARGET, TARGET_NAMES
from mx2onnx.options import ExportKeywords
from mx2onnx.precision import PRECISIONS
from mx2onnx.source.options import DECODERS, Anchors, Rewrites, ShapeLike

_AXIS = re.compile(r"-1|\?|0*[1-9][0-9]{0,14}|[^\W\d]\w*")


def keywords_of(args: Namespace) -> ExportKeywords:
    """The keywords that the flags set. Every flag defaults to `None`."""
    given = {name: value for name, value in vars(args).items() if value is not None}
    return cast(ExportKeywords, {name: given[name] for name in given.keys() & ExportKeywords.__annotations__.keys()})


def add_plugin_flag(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.py",
        help="run this Python file first, to add operators (repeatable)",
    )


def add_model_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    group.add_argument(
        "--model",
        metavar="CODE",
        help="for weights without a graph: a Python expression that builds the network, as 'FILE.py:NAME(ARGUMENTS)' "
        "or 'package.name(ARGUMENTS)'",
    )
    weights = group.add_mutually_exclusive_group()
    weights.add_argument("--params", type=Path, metavar="FILE", help="the weights (default: found next to the graph)")
    weights.add_argument("--epoch", type=int, metavar="N", help="the epoch of the weights (default: the latest)")
    add_input_flag(group)
    group.add_argument(
        "--output",
        dest="outputs",
        action="append",
        metavar="NAME",
        help="use this tensor, such as fc1_output, in place of the graph's own outputs (repeatable)",
    )
    group.add_argument(
        "--inference",
        action="store_const",
        const=True,
        help="keep only a training graph's predictions (automatic if unsupported operators read labels)",
    )
    group.add_argument(
        "--ignore-attribute",
        dest="ignore_attributes",
        action="append",
        metavar="NAME",
        help="ignore an attribute that MXNet does not have, such as one from a fork (repeatable)",
    )


def add_interface_flags(parser: ArgumentParser, description: str | None = None) -> None:
    group = parser.add_argument_group("the converted model's inputs and outputs", description)
    group.add_argument(
        "--image-input", action="store_const", const=True, help="take uint8 RGB images with the shape N,H,W,3"
    )
    group.add_argument(
        "--bgr", action="store_const", const=True, help="the MXNet model expects BGR, so convert the RGB input"
    )
    for flag, verb in (("--mean", "subtract"), ("--std", "then divide by")):
        group.add_argument(
            flag,
            type=_parse_numbers,
            metavar="X[,X,X]",
            help=f"{verb} this, in pixel units (0 to 255) and the MXNet model's channel order",
        )
    group.add_argument(
        "--zeros",
        action="append",
        metavar="PATTERN",
        help="replace inputs such as 'l*_init_*' with zeros that follow the batch size (repeatable)",
    )
    group.add_argument(
        "--no-nms", action="store_const", const=True, help="end a detector at its decoded boxes and scores"
    )
    group.add_argument(
        "--rename",
        action=_Rename,
        type=_parse_rename,
        metavar="OLD=NEW",
        help="rename an input or output (repeatable)",
    )
    group.add_argument("--decode", choices=DECODERS, help="add this detector's anchors, box decoding and NMS")
    group.add_argument(
        "--anchors",
        type=_parse_anchors,
        metavar="'STRIDE=SIZES ...'",
        help="for --decode: the anchors in pixels, each a side or WxH (default: '32=512,256 16=128,64 8=32,16')",
    )
    for flag, meaning, default in (
        ("--landmark-std", "the factor of the landmarks' offsets", Rewrites.landmark_std),
        ("--score-threshold", "the score that a detection must exceed", Rewrites.score_threshold),
        ("--nms-threshold", "the overlap above which NMS drops a box", Rewrites.nms_threshold),
    ):
        group.add_argument(flag, type=float, metavar="X", help=f"for --decode: {meaning} (default: {default})")


def add_export_flags(parser: ArgumentParser) -> None:
    """Those that `export` and `export-all` share."""
    add_model_flags(parser)
    add_interface_flags(parser)
    group = parser.add_argument_group("the ONNX file")
    add_onnx_flags(group)
    group.add_argument("--labels", type=Path, metavar="FILE", help="store these class names, one per line, as metadata")
    add_verification_flags(parser)


def add_onnx_flags(group: _ActionsContainer) -> None:
    add_opset_flag(group)
    group.add_argument(
        "--target",
        metavar="RUNTIME",
        help=f"write the file for one of {', '.join(TARGET_NAMES)} (default: {DEFAULT_TARGET})",
    )
    group.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="the precision of the layers; int8 is calibrated on --sample, or else dynamic (default: float32)",
    )
    group.add_argument(
        "--external-data", action="store_const", const=True, help="store the weights in OUT.data (automatic above 2 GB)"
    )
    add_no_verify_flag(group)


def add_verification_flags(parser: ArgumentParser) -> None:
    flags = parser.add_argument_group("verification")
    flags.add_argument(
        "--sample",
        dest="samples",
        type=Path,
        metavar="PATH",
        help="sample inputs: an .npz file, an image, or a folder of images",
    )
    flags.add_argument(
        "--expect", type=Path, metavar="OUT.npz", help="also compare with these outputs, recorded for the sample inputs"
    )
    flags.add_argument("--mxnet", metavar="PYTHON", help="also compare with real MXNet, run by this Python interpreter")
    flags.add_argument(
        "--outputs-only",
        action="store_const",
        const=True,
        help="compare only the outputs, as for a float16 or int8 copy",
    )
    add_verdict_flags(flags)


def add_verdict_flags(flags: _ActionsContainer) -> None:
    flags.add_argument(
        "--tolerance",
        type=float,
        metavar="X",
        help="the largest relative error that passes; with --precision, the largest loss",
    )
    flags.add_argument(
        "--strict", action="store_const", const=True, help="exit with status 1 if the result is inconclusive"
    )
    flags.add_argument("--seed", type=int, metavar="N", help="the seed of the random inputs (default: 0)")


def add_no_verify_flag(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--no-verify", dest="verify", action="store_const", const=False, help="write the file without verifying it"
    )


def add_force_flag(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--force", action="store_const", const=True, help="replace files even if mx2onnx did not write them"
    )


def add_opset_flag(parser: _ActionsContainer) -> None:
    parser.add_argument("--opset", type=int, metavar="N", help="the ONNX opset, from 12 to 28 (default: 17)")


def add_input_flag(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--input",
        dest="in_shapes",
        action=_Input,
        type=_parse_input,
        metavar="[NAME=]SHAPE[:TYPE]",
        help="an input, such as data=N,3,224,224, where a name is a dynamic axis (repeatable; default: inferred)",
    )


class _Input(Action):
    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, flag: str | None = None) -> None:
        name, shape, dtype = values
        if name in (dtypes := getattr(args, "in_types", {})):
            raise ArgumentError(self, "an input is given twice; give each once, as --input NAME=SHAPE")
        args.in_types = dtypes | {name: dtype}
        args.in_shapes = (args.in_shapes or {}) | ({} if shape is None else {name: shape})


class _Rename(Action):
    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, flag: str | None = None) -> None:
        old, new = values
        if old in (args.rename or {}):
            raise ArgumentError(self, "one input or output is given two new names; remove one")
        args.rename = (args.rename or {}) | {old: new}


def _parse_input(text: str) -> tuple[str, ShapeLike | None, str | None]:
    """Parse `[NAME=]SHAPE[:TYPE]`, where the shape is written `1,3,H,W`, `1x3xHxW` or `(1, 3, H, W)`."""
    name, _, rest = text.rpartition("=")
    shape, _, dtype = (part.strip() for part in rest.partition(":"))
    inner = shape.strip("()[] ").removesuffix(",")
    separator = "," if "," in shape else "[x\N{MULTIPLICATION SIGN}]"
    axes = [axis.strip() for axis in re.split(separator, inner)] if inner else []
    for axis in axes:
        if not _AXIS.fullmatch(axis):
            raise ArgumentTypeError(f"in {text!r}, {axis!r} is not a size or a name; write it like data=N,3,224,224")
    return name, tuple(map(_parse_axis, axes)) if shape else None, dtype or None


def _parse_axis(text: str) -> int | str | None:
    if text in ("-1", "?", "None"):
        return None
    return int(text) if text.isdecimal() else text


def _parse_numbers(text: str) -> list[float]:
    try:
        return [float(item) for item in text.strip("()[] ").split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of numbers; write it like 123.68,116.78,103.94") from None


def _parse_anchors(text: str) -> Anchors:
    try:
        levels = [level.split("=") for level in text.replace(", ", ",").split()]
        return {int(stride): [list(map(float, x.split("x"))) for x in sizes.split(",")] for stride, sizes in levels}
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is not a list of anchors; write it like '32=512,256 16=104x160,64'"
        ) from None


def _parse_rename(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ArgumentTypeError(f"{text!r} is not of the form OLD=NEW; write it like data=image")
    return old, new
