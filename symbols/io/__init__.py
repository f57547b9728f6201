"""`mx.io`: batches of inputs, as modules take them, and iterators that produce them."""

from symbols.compat.training import add_placeholders
from symbols.io.io import CSVIter, DataBatch, DataDesc, DataIter, NDArrayIter
from symbols.io.records import ImageRecordIter

__all__ = ["CSVIter", "DataBatch", "DataDesc", "DataIter", "ImageRecordIter", "NDArrayIter"]


add_placeholders(__name__)
