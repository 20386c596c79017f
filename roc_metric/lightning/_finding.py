"""Finding a module's metrics, naming them, and choosing among them by name."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeAlias

from torch import nn
from torchmetrics import ClasswiseWrapper, Metric, MetricCollection, MetricTracker

from ..metrics._kinds import CountsMetric

Patterns: TypeAlias = str | Iterable[str] | None

# torch.compile, FSDP and activation checkpointing each put a module under one of these names.
_WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


class Named(NamedTuple):
    name: str
    metric: CountsMetric
    columns: list[str] | None = None  # the names that a `ClasswiseWrapper` gives them


def find_metrics(module: nn.Module, path: tuple[str, ...] = ()) -> Iterator[Named]:
    """Each of our metrics in `module`, except those whose samples a wrapper manages."""
    if isinstance(module, CountsMetric):
        yield Named("_".join(path), module)
    elif isinstance(module, ClasswiseWrapper):
        yield from (n._replace(columns=module.labels) for n in find_metrics(module.metric, path))
    elif isinstance(module, MetricCollection) and (module.prefix or module.postfix):
        for key, child in module.named_children():
            yield from find_metrics(child, (f"{module.prefix or ''}{key}{module.postfix or ''}",))
    elif not isinstance(module, Metric | MetricTracker):
        for name, child in module.named_children():
            yield from find_metrics(child, path if name in _WRAPPED else (*path, name))


class Selection:
    """The callback's `include` and `exclude`."""

    def __init__(self, include: Patterns, exclude: Patterns) -> None:
        self._include = None if include is None else _patterns("include", include)
        self._exclude = [] if exclude is None else _patterns("exclude", exclude)

    def takes(self, name: str) -> bool:
        included = self._include is None or any(_matches(name, p) for p in self._include)
        return included and not any(_matches(name, pattern) for pattern in self._exclude)

    def idle(self, names: list[str]) -> list[str]:
        """The patterns that match none of these names."""
        patterns = *(self._include or ()), *self._exclude
        return [p for p in patterns if not any(_matches(name, p) for name in names)]


def _patterns(option: str, given: str | Iterable[str]) -> list[str]:
    patterns = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise TypeError(f'{option} must hold names of metrics, such as "val_*", but got {given!r}.')
    return patterns


def _matches(name: str, pattern: str) -> bool:
    """Only `*` is special, since a name may hold brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
