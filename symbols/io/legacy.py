"""Bringing the nodes of old symbol files up to date, so that nothing further in knows of their forms."""

from __future__ import annotations

from collections.abc import Mapping

from symbols.graph import Node, Output
from symbols.registry import OPERATORS

UNVERSIONED = 800
"""Files state their version from 0.9 on."""

_TRAINING_HINTS = ("ctx_group", "force_mirroring", "lr_mult", "mirror_stage", "wd_mult")


def merge_attributes(groups: Mapping[str, Mapping[str, str]], is_variable: bool) -> dict[str, str]:
    """One set from those under `param`, `attr` and `attrs`. What is not the operator's gets the form `__name__`."""
    # Beside `param`, which has the operator's own, `attr` holds whatever the author cared to note.
    notes = groups.get("attr", {}) if "param" in groups and not is_variable else {}
    merged = {**groups.get("attr", {}), **groups.get("param", {}), **groups.get("attrs", {})}
    own = groups.get("param", {}).keys() | groups.get("attrs", {}).keys()
    return {
        f"__{key.strip('_')}__" if key.endswith(_TRAINING_HINTS) or (key in notes and key not in own) else key: text
        for key, text in merged.items()
    }


def upgrade(node: Node, version: int) -> None:
    if version < 905 and node.op_name in ("argmax", "argmin") and node.attrs.get("axis") == "-1":
        del node.attrs["axis"]  # which then meant all axes
    if node.is_supported and (declared := OPERATORS[node.kind]).auxiliary:
        implied = tuple(declared.parameters())[len(node.inputs) :]
        if implied == declared.auxiliary:  # before 0.9, these were not listed
            node.inputs = [*node.inputs, *(Output(Node(f"{node.name}_{name}")) for name in implied)]
