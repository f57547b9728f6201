"""Importing ONNX and PyTorch models as symbols with weights."""

from mx2onnx.importer import ops
from mx2onnx.importer.model import foreign_operators, get_model_metadata, import_model, import_to_gluon
from mx2onnx.importer.pytorch import from_pytorch

__all__ = ["foreign_operators", "from_pytorch", "get_model_metadata", "import_model", "import_to_gluon", "ops"]
