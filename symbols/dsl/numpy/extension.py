"""The functions of `mx.npx`: the neural network operators, for the tensors of `mx.np`."""

from __future__ import annotations

from symbols.dsl.namespaces import Namespace, T


class ExtensionNamespace(Namespace[T]):
    """`mx.npx`."""

    def __init__(self, name: str, kind: type[T]) -> None:
        super().__init__(name, kind, "_npx_")
        vars(self).update(image=Namespace(f"{name}.image", kind, "_npx__image_"))

    def masked_softmax(self, data: T, mask: T, **kwargs: object) -> T:
        """Softmax over the elements where `mask` is true. The others become 0."""
        return self._kind._call("masked_softmax", data, mask, **kwargs)
