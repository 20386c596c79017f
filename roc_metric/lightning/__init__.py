"""Logging curves and their areas from a Lightning `Trainer`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._callback import ROCCallback

__all__ = ["ROCCallback"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # The guard is in this folder too, and must load without matplotlib.
        if name == "ROCCallback":
            from ._callback import ROCCallback

            return ROCCallback
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
