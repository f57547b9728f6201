"""`gluon.contrib.rnn`: further recurrent cells."""

from __future__ import annotations

from symbols.core.errors import UnsupportedError
from symbols.gluon.rnn import LSTMCell, ZoneoutCell

__all__ = ["LSTMPCell", "VariationalDropoutCell"]


class VariationalDropoutCell(ZoneoutCell):
    """Runs its cell unchanged, as dropout does in inference."""

    def __init__(
        self, base_cell: LSTMCell, drop_inputs: float = 0.0, drop_states: float = 0.0, drop_outputs: float = 0.0
    ) -> None:
        super().__init__(base_cell)

    def _alias(self) -> str:
        return "vardrop"


class LSTMPCell(LSTMCell):
    """An LSTM cell whose output is projected to `projection_size`."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise UnsupportedError("LSTMPCell is not supported; use gluon.rnn.LSTM with projection_size")
