"""How SageMaker's built-in algorithms name the files in their `model.tar.gz`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from symbols.formats.archives import File

MODEL_NAME = "model_algo-1"
_ANY_INSTANCE = re.compile(r"model_algo-\d+")

# Algorithms whose model is not an MXNet network: a file that identifies each, its name, and how to use the model.
_OTHER_ALGORITHMS = (
    ("xgboost-model", "XGBoost", "convert it with onnxmltools.convert_xgboost"),
    ("model_algo-1.labels", "k-nearest neighbors", "load the index model_algo-1 with faiss.read_index"),
    ("vectors.bin", "BlazingText", "load vectors.txt with gensim, or vectors.bin with fastText"),
)


def is_model_name(name: str) -> bool:
    """Each training instance saves its model as `model_algo-1`, `model_algo-2` and so on."""
    return _ANY_INSTANCE.fullmatch(name) is not None


def without_other_instances(files: Sequence[File], root: Path) -> list[File]:
    """Of the models below `root` that one training job saved on several instances, keep only the first instance's."""
    names = {file.name for file in files}

    def is_from_other_instance(file: File) -> bool:
        first = root / _ANY_INSTANCE.sub(MODEL_NAME, str(file.name.relative_to(root)))
        return first != file.name and first in names

    return [file for file in files if not is_from_other_instance(file)]


def describe_other_algorithm(files: Sequence[File]) -> str | None:
    """If these files, which include no MXNet weights, are from SageMaker: say what they are and what to do."""
    names = {file.name.name for file in files}
    for name, algorithm, advice in _OTHER_ALGORITHMS:
        if name in names:
            return f"a SageMaker {algorithm} model, which is not an MXNet network; {advice}"
    if names == {"model.bin"}:
        return "only model.bin, as SageMaker's BlazingText classifier saves it, and no MXNet network; use fastText"
    if MODEL_NAME in names:
        return (
            "a SageMaker model in a format other than MXNet's, such as a Random Cut Forest; "
            "only SageMaker's own container can run it"
        )
    return None
