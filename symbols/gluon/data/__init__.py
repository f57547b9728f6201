"""`gluon.data`: data sets, and loaders that turn them into batches."""

from symbols.gluon.data import dataloader, dataset, sampler, vision
from symbols.gluon.data.dataloader import DataLoader
from symbols.gluon.data.dataset import ArrayDataset, Dataset, RecordFileDataset, SimpleDataset
from symbols.gluon.data.sampler import BatchSampler, FilterSampler, RandomSampler, Sampler, SequentialSampler

__all__ = [
    "ArrayDataset",
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "FilterSampler",
    "RandomSampler",
    "RecordFileDataset",
    "Sampler",
    "SequentialSampler",
    "SimpleDataset",
    "dataloader",
    "dataset",
    "sampler",
    "vision",
]
