"""Makes `import mxnet` load `symbols`."""

from __future__ import annotations

import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from symbols.compat import libraries
from symbols.context import Context
from symbols.core.errors import Error

MXNET_VERSION = "1.9.1"
"""The release whose interface `symbols` follows. Libraries check it when they are imported."""


class _StandIn(ModuleType):
    """The `mxnet` module: every attribute of `symbols`, with MXNet's version number."""

    def __init__(self) -> None:
        super().__init__("mxnet", "MXNet's inference interface, provided by the `symbols` package.")
        self.__spec__ = ModuleSpec("mxnet", None, is_package=True)
        self.__path__ = []
        self.__version__ = MXNET_VERSION

    def __getattr__(self, name: str) -> object:
        return getattr(sys.modules["symbols"], name)

    def __dir__(self) -> list[str]:
        return dir(sys.modules["symbols"])


def install_as_mxnet() -> None:
    """Make `import mxnet` load `symbols` for the rest of this process, so that MXNet code runs without edits.

    Call it before anything imports `mxnet`. Calling it again has no effect, and nothing is written to disk.
    It also restores the names that old libraries expect in NumPy, such as `np.float`, and makes `mx.gpu()`
    compute on the CPU.

    Raises:
        MXNetError: Real MXNet has already been imported.

    Example:
        >>> import symbols
        >>> symbols.install_as_mxnet()
        >>> import gluoncv
        >>> net = gluoncv.model_zoo.get_model("resnet18_v1b")
    """
    package, existing = sys.modules["symbols"], sys.modules.get("mxnet")
    # Many MXNet projects keep their networks in a folder that is also called "symbols", which this package would hide.
    package.__path__ = pkgutil.extend_path(package.__path__, package.__name__)
    if isinstance(existing, _StandIn):
        return
    if existing is not None:
        raise Error("mxnet has already been imported; call symbols.install_as_mxnet() before anything imports it")
    for name in package.__all__:
        getattr(package, name)  # imports the submodules that are loaded on first use
    # The submodules are shared, not imported twice, so `mxnet.nd.NDArray` and `symbols.nd.NDArray` are one class.
    for name, module in list(sys.modules.items()):
        if name.startswith("symbols."):
            sys.modules["mxnet" + name.removeprefix("symbols")] = module
    sys.modules["mxnet"] = _StandIn()
    Context.accepts_gpu = True
    Context.__module__ = "mxnet.context"  # GluonTS writes this path into the predictors that it saves
    libraries.restore_removed_names()
    libraries.replace_gluoncv_checks()
