"""Finding a checkpoint's files from whatever the user points at: one of them, a prefix, a folder or an archive."""

from __future__ import annotations

import contextlib
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from symbols.core.errors import FileError, suggestion
from symbols.formats.archives import File, Unpacker, files_below, files_in
from symbols.formats.atomic import PathLike, file_errors
from symbols.formats.kinds import Kind
from symbols.formats.symbol_json import read_json

logger = logging.getLogger(__name__)

_MOST_LISTED = 20


@dataclass(frozen=True)
class Checkpoint:
    symbol: File
    beside: Sequence[File]
    chosen_weights: File | None

    def weights(self, epoch: int | None = None) -> File | None:
        """Those that were asked for, or else the latest."""
        if self.chosen_weights and epoch is not None:
            raise FileError(f"{self.chosen_weights.name}: these weights were named, so an epoch cannot be chosen too")
        return self.chosen_weights or _weights_for(self.symbol, self.beside, epoch)

    @property
    def shapes(self) -> File | None:
        """A file that declares the shapes of the inputs."""
        names = (f"{prefix_of(self.symbol)}-shapes.json", "model-shapes.json", "signature.json")
        return next((file for name in names for file in self.beside if file.name.name == name), None)


@contextlib.contextmanager
def find_checkpoint(model: PathLike, params: PathLike | None = None) -> Iterator[Checkpoint]:
    """The files that `model` stands for. Those unpacked from an archive are there until the block ends."""
    path = Path(model)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with file_errors(path):
            files = _surroundings(path, Unpacker(Path(scratch)))
        weights = File(Path(params), Path(params)) if params else None
        pointed_at = next((file for file in files if file.name == path), None)
        if pointed_at and _holds_weights(pointed_at):
            symbol, weights = _graph_for(pointed_at, files), weights or pointed_at
        else:
            symbol = pointed_at or _graph_under(path, files)
        yield Checkpoint(symbol, [file for file in files if file.name.parent == symbol.name.parent], weights)


def _surroundings(path: Path, unpacker: Unpacker) -> list[File]:
    """The files among which to look."""
    if path.is_dir():
        files = files_in(path)
        if any(map(_is_graph, files)):
            return files
        return [inner for file in files_below(path) for inner in unpacker.expand(file)]
    # A path may lead on into an archive, which picks one of the models there.
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if nearest.is_file() and (archive := File(nearest, nearest)).is_archive:
        return unpacker.expand(archive)
    return files_in(path.parent) if path.parent.is_dir() else []


def _graph_under(path: Path, files: Sequence[File]) -> File:
    """The one graph that has `path` as its prefix, or else lies in it."""
    inside = [file for file in files if path in file.name.parents]
    named = [file for file in files if file.name.suffix == ".json" and file.name.parent / prefix_of(file) == path]
    graphs = _graphs_among(named or inside, files)
    if len(graphs) > 1:
        raise FileError(f"{path} holds several models; give one of them:{_listing(graphs)}")
    if graphs:
        return graphs[0]
    if orphan := next(filter(_holds_weights, inside), None):
        raise _no_graph(orphan)
    if pointer := next((file for file in inside if file.kind is Kind.LFS), None):
        raise FileError(f"{pointer.name}: {pointer.kind.refusal('a model')}")
    if inside or path.exists():
        raise FileError(f"{path}: it holds no MXNet model (a symbol file such as model-symbol.json), or is damaged")
    raise FileError(
        f"{path}: no such file, folder or prefix{suggestion(path.name, (each.name.name for each in files))}"
    )


def _graph_for(weights: File, files: Sequence[File]) -> File:
    graphs = _graphs_among([file for file in files if file.name.parent == weights.name.parent], files)
    graphs = [graph for graph in graphs if _belongs(weights, graph)] or graphs
    if len(graphs) > 1:
        raise FileError(f"{weights.name} may belong to several graphs; give one, with --params:{_listing(graphs)}")
    if not graphs:
        raise _no_graph(weights)
    return graphs[0]


def _weights_for(symbol: File, beside: Sequence[File], epoch: int | None) -> File | None:
    """Weights named after the graph or, failing that, the ones beside it that are not named after another."""
    own = [file for file in beside if _belongs(file, symbol)]
    saved = [file for file in own if file.name.suffix == ".params"]
    if not saved:
        graphs = [file for file in beside if file.name.suffix == ".json"]
        saved = [file for file in beside if file.name.suffix == ".params"]
        saved = [file for file in saved if not any(_belongs(file, graph) and _is_graph(graph) for graph in graphs)]
        if len({_series_and_epoch(file)[0] for file in saved}) > 1:
            raise FileError(f"{symbol.name}: several weights lie beside it; choose with --params:{_listing(saved)}")
    saved = saved or [file for file in own if file.name.suffix == ".npz"]  # last, since it may well hold inputs
    epochs = {_series_and_epoch(file)[1]: file for file in saved}
    if epoch is not None and epoch not in epochs:
        raise FileError(f"{symbol.name}: no weights of epoch {epoch} lie beside it; there are:{_listing(saved)}")
    if epoch is None and len(epochs) > 1:
        logger.info("taking epoch %d, the latest of %d; --epoch chooses another", max(epochs), len(epochs))
    return epochs.get(max(epochs, default=0) if epoch is None else epoch)


def _graphs_among(candidates: Sequence[File], files: Sequence[File]) -> list[File]:
    """If there is none, a JSON file that weights are named after counts, so that its damage is what gets reported."""
    if graphs := list(filter(_is_graph, candidates)):
        return graphs
    names = [(file.name.stem, _series_and_epoch(file)[0]) for file in files if file.name.suffix == ".params"]
    prefixes = {name for pair in names for name in pair}
    return [file for file in candidates if file.name.suffix == ".json" and prefix_of(file) in prefixes]


def _is_graph(file: File) -> bool:
    """By its name, so that a damaged one is reported as that; else by its content."""
    if file.name.name.endswith("symbol.json"):
        return True
    with contextlib.suppress(FileError):
        document = read_json(file.path, file.name, "JSON") if file.name.suffix == ".json" else None
        return isinstance(document, dict) and {"nodes", "heads"} <= document.keys()
    return False


def _holds_weights(file: File) -> bool:
    return file.name.suffix in (".params", ".npz") or (file.name.suffix != ".json" and file.kind is Kind.PARAMS)


def prefix_of(graph: File) -> str:
    return re.sub(r"[-_.]symbol$", "", graph.name.stem)


def _series_and_epoch(weights: File) -> tuple[str, int]:
    """`net-0007.params` is epoch 7 of `net`. Weights with no number count as the earliest."""
    numbered = re.fullmatch(r"(.*)[-_](\d{1,18})", weights.name.stem)
    return (numbered[1], int(numbered[2])) if numbered else (weights.name.stem, -1)


def _belongs(weights: File, graph: File) -> bool:
    return prefix_of(graph) in (weights.name.stem, _series_and_epoch(weights)[0])


def _no_graph(weights: File) -> FileError:
    return FileError(
        f"{weights.name}: it holds arrays, and no graph (a symbol file) lies beside it. If you have one, give it, with "
        "--params for these. Gluon's save_parameters writes no graph: run the model's Python code with "
        "`import symbols as mx`, load the weights and call export() (see docs/migrating.md)"
    )


def _listing(files: Iterable[File]) -> str:
    names = sorted(f"\n  {file.name}" for file in files)
    return "".join(names[:_MOST_LISTED]) + "\n  ..." * (len(names) > _MOST_LISTED) or " none"
