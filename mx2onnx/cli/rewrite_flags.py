"""The flags that rewrite a model's graph before it is translated."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from dataclasses import fields

from mx2onnx.exporter.rewrites.options import Rewrites
from symbols.core.errors import require


def add_training_flags(group: _ActionsContainer) -> None:
    group.add_argument(
        "--inference",
        action="store_true",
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
    group = parser.add_argument_group("the ONNX model's inputs and outputs", description)
    group.add_argument("--image-input", action="store_true", help="take uint8 RGB images with the shape N,H,W,3")
    group.add_argument("--bgr", action="store_true", help="the MXNet model expects BGR, so convert the RGB input")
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
    group.add_argument("--no-nms", action="store_true", help="end a detector at its decoded boxes and scores")
    group.add_argument(
        "--rename",
        action="append",
        type=_parse_rename,
        metavar="OLD=NEW",
        help="rename an input or output (repeatable)",
    )


def rewrite_options(args: Namespace) -> Rewrites:
    """Each flag is stored under the name of its field. A command need not have all of them."""
    given = {each.name: value for each in fields(Rewrites) if (value := getattr(args, each.name, None))}
    pairs = given.pop("rename", [])
    require(len(dict(pairs)) == len(pairs), "--rename gives one input or output two new names; remove one")
    return Rewrites(**given, rename=dict(pairs))


def _parse_numbers(text: str) -> list[float]:
    try:
        return [float(item) for item in text.strip("()[] ").split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of numbers; write it like 123.68,116.78,103.94") from None


def _parse_rename(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ArgumentTypeError(f"{text!r} is not of the form OLD=NEW; write it like data=image")
    return old, new
