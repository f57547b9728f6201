#!/usr/bin/env python3
"""Import DETR from PyTorch, and compare the engine and a new export with it.

It needs the `torch` extra, `transformers` and `timm`, and downloads the model from Hugging Face.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from transformers import DetrForObjectDetection

import mx2onnx
import symbols as mx
from mx2onnx.importer import from_pytorch

TOLERANCE = 1e-3


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, images: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        results = self.detr(images, mask)
        return results.logits, results.pred_boxes


def sample(width: int) -> dict[str, torch.Tensor]:
    """An image that is padded from the given width on."""
    return {"images": torch.randn(1, 3, 320, 416), "mask": (torch.arange(416) < width).long().repeat(1, 320, 1)}


def main() -> bool:
    torch.manual_seed(0)
    detector = Detector().eval()
    symbol, arg_params, aux_params = from_pytorch(detector, tuple(sample(416).values()))
    inputs = sample(300)  # not those that it was imported with
    arrays, weights = {name: x.numpy() for name, x in inputs.items()}, arg_params | aux_params
    with torch.no_grad():
        wanted = [x.numpy() for x in detector(**inputs)]
    feed = {name: mx.nd.array(x, dtype=x.dtype) for name, x in arrays.items()}
    results = {"engine": [x.asnumpy() for x in symbol.eval(**feed, **weights)]}
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "detr.onnx")
        mx2onnx.export_model(
            symbol, weights, [x.shape for x in arrays.values()], [x.dtype for x in arrays.values()], path
        )
        results["exported again"] = onnxruntime.InferenceSession(path).run(None, arrays)
    errors = {}
    for engine, outputs in results.items():
        errors[engine] = max(
            np.abs(got - want).max() / np.abs(want).max() for got, want in zip(outputs, wanted, strict=True)
        )
        print(f"{engine}: largest error {errors[engine]:.1e} of the largest value")
    return all(error < TOLERANCE for error in errors.values())


if __name__ == "__main__":
    sys.exit(not main())
