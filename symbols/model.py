"""Checkpoints: `prefix-symbol.json` with `prefix-0007.params`."""

from __future__ import annotations

from collections.abc import Mapping

from symbols import ndarray, symbol
from symbols.errors import FileError
from symbols.io.atomic import PathLike
from symbols.ndarray import NDArray
from symbols.symbol import Symbol

__all__ = ["load_checkpoint", "load_params", "save_checkpoint"]


def load_named(path: PathLike) -> dict[str, NDArray]:
    """The arrays of a file of weights, which need their names."""
    arrays = ndarray.load(path)
    if arrays and not isinstance(arrays, dict):
        raise FileError(f"{path}: its arrays have no names")
    return arrays if isinstance(arrays, dict) else {}


def load_params(prefix: PathLike, epoch: int) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
    """The arguments and the auxiliary states of a checkpoint, by name."""
    saved = load_named(f"{prefix}-{epoch:04d}.params")
    arguments = {name.removeprefix("arg:"): x for name, x in saved.items() if not name.startswith("aux:")}
    return arguments, {name.removeprefix("aux:"): x for name, x in saved.items() if name.startswith("aux:")}


def load_checkpoint(prefix: PathLike, epoch: int) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """The graph, the arguments and the auxiliary states."""
    return symbol.load(f"{prefix}-symbol.json"), *load_params(prefix, epoch)


def tagged(arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Weights under the names that a checkpoint has them by."""
    groups = {"arg": arg_params, "aux": aux_params}
    return {f"{tag}:{name}": array for tag, arrays in groups.items() for name, array in arrays.items()}


def save_checkpoint(
    prefix: PathLike,
    epoch: int,
    symbol: Symbol | None,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Writes the weights, and the graph unless it is `None`."""
    if symbol is not None:
        symbol.save(f"{prefix}-symbol.json")
    ndarray.save(f"{prefix}-{epoch:04d}.params", tagged(arg_params, aux_params))
