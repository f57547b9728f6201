"""Reading and writing MXNet's files, and batches of inputs."""

from symbols.io.batches import DataBatch, DataDesc, NDArrayIter

__all__ = ["DataBatch", "DataDesc", "NDArrayIter"]
