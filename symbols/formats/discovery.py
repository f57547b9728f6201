"""Finding every model in a folder tree, including the models in archives."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from symbols.core.errors import FileError
from symbols.formats import checkpoint, sagemaker
from symbols.formats.archives import File, Unpacker, files_below

_ARCHIVE_SUFFIX = re.compile(r"\.(zip|mar|tgz|tar(\.gz|\.bz2|\.xz)?)$", re.IGNORECASE)
_GLUONTS_FILES = {"prediction_net-network.json", "prediction_net-symbol.json"}


def find_models(folder: Path) -> dict[str, Path]:
    """The models below `folder`, sorted by name.

    Returns:
        For each model, a unique name that mirrors its place in the folder, such as `faces/det1`, and the path to give
        to `find_checkpoint`. An archive that cannot be read is listed too, so that it is reported and not overlooked.
    """
    files = files_below(folder)
    found = list(_unpacked_models(files))
    for file in files:
        if _ARCHIVE_SUFFIX.search(file.name.name) or _is_archive_with_other_name(file):
            found += _archived_models(file)
    # Names that clash, even if only on a file system that ignores case, are replaced by the whole file name.
    counts = Counter(str(name).casefold() for name, _ in found)
    named = {(name if counts[str(name).casefold()] == 1 else path): path for name, path in found}
    return {_relative_name(name, folder): path for name, path in sorted(named.items())}


def _relative_name(name: Path, folder: Path) -> str:
    """The names of archive members may contain `..`, which must not lead outside the output folder."""
    parts = ["__" if part == ".." else part for part in name.relative_to(folder).parts]
    return "/".join(parts) or folder.resolve().name


def _unpacked_models(files: Sequence[File]) -> Iterator[tuple[Path, Path]]:
    """The name and the path of each model among `files`."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.name.parent].append(file)
    for folder, beside in by_folder.items():
        if any(file.name.name in _GLUONTS_FILES for file in beside):
            yield folder, folder
            continue
        graphs = checkpoint.graphs_among(beside, beside)
        for graph in graphs:
            yield folder / (checkpoint.prefix_of(graph) or graph.name.name), graph.name
        for series, weights in checkpoint.weights_without_graph(beside, graphs).items():
            yield folder / series, weights.name


def _is_archive_with_other_name(file: File) -> bool:
    """SageMaker's `model_algo-1` and MXNet Model Server's `.model` files may be zip archives."""
    if file.name.name != sagemaker.MODEL_NAME and file.name.suffix != ".model":
        return False
    try:
        return file.is_archive
    except FileError:
        return True


def _archived_models(archive: File) -> list[tuple[Path, Path]]:
    """An archive with one model gives it its own name, and one with several is treated as a folder."""
    name = archive.name.with_name(_ARCHIVE_SUFFIX.sub("", archive.name.name) or archive.name.name)
    whole_archive = [(name, archive.name)]
    try:
        if not archive.is_archive:
            return whole_archive
        with Unpacker() as unpacker:
            members = sagemaker.without_other_instances(unpacker.expand(archive), archive.name)
            models = list(_unpacked_models(members))
    except FileError:
        return whole_archive
    if len(models) == 1 or (not models and sagemaker.describe_other_algorithm(members)):
        return whole_archive
    return [(name / inner.relative_to(archive.name), path) for inner, path in models]
