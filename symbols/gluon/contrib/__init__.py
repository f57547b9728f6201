"""`gluon.contrib`: layers that MXNet kept outside its main namespaces."""

from symbols.compat.training import add_placeholders
from symbols.gluon.contrib import cnn, nn, rnn

__all__ = ["cnn", "nn", "rnn"]


add_placeholders(__name__)
