"""`mx.io`: batches of inputs, as modules take them, and iterators that produce them."""

from symbols.io.io import CSVIter, DataBatch, DataDesc, DataIter, NDArrayIter
from symbols.io.records import ImageRecordIter

__all__ = ["CSVIter", "DataBatch", "DataDesc", "DataIter", "ImageRecordIter", "NDArrayIter"]
