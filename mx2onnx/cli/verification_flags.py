"""The flags that control verification, which several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from symbols.core.errors import GraphError

if TYPE_CHECKING:
    from mx2onnx.verification.options import VerifyOptions


def add_verification_flags(parser: argparse.ArgumentParser) -> None:
    flags = parser.add_argument_group("verification")
    flags.add_argument(
        "--sample", type=Path, metavar="PATH", help="sample inputs: an .npz file, an image, or a folder of images"
    )
    flags.add_argument(
        "--expect", type=Path, metavar="OUT.npz", help="also compare with these outputs, recorded for the sample inputs"
    )
    flags.add_argument("--mxnet", metavar="PYTHON", help="also compare with real MXNet, run by this Python interpreter")
    flags.add_argument(
        "--tolerance",
        type=float,
        metavar="X",
        help="the largest relative error that passes; with --precision, the largest loss",
    )
    flags.add_argument(
        "--outputs-only", action="store_true", help="compare only the outputs, as for a float16 or int8 copy"
    )
    flags.add_argument("--strict", action="store_true", help="exit with status 1 if the result is inconclusive")
    flags.add_argument("--seed", type=int, default=0, metavar="N", help="the seed of the random inputs (default: 0)")


def verification_options(args: argparse.Namespace) -> VerifyOptions:
    from mx2onnx.verification.options import VerifyOptions  # imports NumPy, which --help does not need

    if not getattr(args, "verify", True) and (args.expect or args.mxnet or args.strict):
        raise GraphError("--expect, --mxnet and --strict have no effect with --no-verify; remove one or the other")
    return VerifyOptions(
        samples=args.sample,
        expect=args.expect,
        mxnet=args.mxnet,
        tolerance=args.tolerance,
        outputs_only=args.outputs_only,
        strict=args.strict,
        seed=args.seed,
    )
