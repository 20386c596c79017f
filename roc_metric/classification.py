"""The metric classes, where torchmetrics keeps its own."""

from typing import TYPE_CHECKING, NoReturn

from ._missing import missing_name
from .metrics import *
from .metrics import __all__ as __all__

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise missing_name(__name__, name)
