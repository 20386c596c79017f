"""The options that say how a batch is read, and the checks on every option."""

import functools
import hashlib
import math
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set, Sized
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ._backend.arrays import CPU, send
from ._backend.conversion import Values, as_tensor

Thresholds: TypeAlias = int | Sequence[float] | np.ndarray | Tensor | None
OnUndefined: TypeAlias = Literal["nan", "raise"]
Label: TypeAlias = int | float | str | None
Ignored: TypeAlias = Label | Collection[int | float | str]
Names: TypeAlias = Iterable[str] | None
Average: TypeAlias = Literal["macro", "weighted", "micro", "none"] | None
CurveAverage: TypeAlias = Literal["macro", "micro", "none"] | None
GroupAverage: TypeAlias = Literal["macro", "weighted", "none"] | None
MultiClass: TypeAlias = Literal["ovr", "ovo"]
Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]

TASKS = ("binary", "multiclass", "multilabel")
VOID = -(2**63)  # the number that a string label becomes if it is ignored and is no class
MAX_COLUMNS = 2**22
MAX_THRESHOLDS = 2**24  # A finer even grid has no distinct float32 values.
MAX_BINS = 2**28  # columns times thresholds, whose counts take 4 GiB


def _plain(value: Any) -> Any:
    """A 0-d tensor or NumPy scalar as a Python number; anything else as it is."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def check_number(name: str, value: Any, interval: str, high: float = 1.0) -> float:
    """`value` as a float in 0 to `high`, with the ends that `interval`, such as "(]", includes."""
    value = _plain(value)
    expected = f"{name} must be a number in {interval[0]}0, {high:g}{interval[1]}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{expected}, but got {value!r}.")
    number = float(value)
    above = number > 0 if interval[0] == "(" else number >= 0
    below = number < high if interval[1] == ")" else number <= high
    if not (above and below):
        raise ValueError(f"{expected}, but got {value!r}.")
    return number


def check_integer(name: str, value: Any, least: int = -(2**63)) -> int:
    value = _plain(value)
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but got {value!r}.")
    if not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, but got {value}.")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, but got {value!r}.")


def check_task(task: Any) -> Task:
    """`task` in lower case."""
    task = task.lower() if isinstance(task, str) else task
    check_choice("task", task, TASKS)
    return task


def check_max_fpr(max_fpr: float | None) -> float | None:
    return None if max_fpr is None else check_number("max_fpr", max_fpr, "(]")


def check_average(average: Any, choices: tuple[str, ...] = ("macro", "weighted", "micro")) -> str:
    """`average`, with None spelled "none"."""
    average = "none" if average is None else average
    check_choice("average", average, (*choices, "none"))
    return average


check_curve_average = functools.partial(check_average, choices=("macro", "micro"))
check_group_average = functools.partial(check_average, choices=("macro", "weighted"))


def check_multi_class(multi_class: str, average: str, thresholds: Thresholds) -> str:
    check_choice("multi_class", multi_class, ("ovr", "ovo"))
    if multi_class == "ovo" and (average != "macro" or thresholds is not None):
        raise ValueError(
            'multi_class="ovo" is the exact mean over all pairs of classes. Leave average at '
            '"macro" and thresholds at None, or use multi_class="ovr".'
        )
    return multi_class


def choose_form(
    forms: Sequence[Callable[..., Any]],
    task: Task,
    num_classes: int | None,
    num_labels: int | None,
    average: Average | Literal[False] = False,
    max_fpr: float | None = None,
) -> Callable[..., Any]:
    """The task's own function or class among `forms`, with those arguments that it takes.

    `forms` are in the order of `TASKS`. A form is given no `average` if that is False.
    """
    task = check_task(task)
    form = forms[TASKS.index(task)]
    if task == "binary":
        return form if max_fpr is None else functools.partial(form, max_fpr=max_fpr)
    if max_fpr is not None:
        raise ValueError(f"max_fpr is for binary tasks, but task is {task!r}. Leave it out.")
    size = {"num_classes": num_classes} if task == "multiclass" else {"num_labels": num_labels}
    return functools.partial(form, **size, **({} if average is False else {"average": average}))


def curve_average_for(task: Task, average: CurveAverage) -> CurveAverage | Literal[False]:
    """The `average` that `choose_form` is to pass on to a curve's function."""
    task = check_task(task)
    if task == "multilabel" and average not in (None, "none"):
        raise ValueError("Multilabel curves have no average. Call .macro() on the result.")
    return task == "multiclass" and average


def check_normalization(normalization: None) -> None:
    if normalization is not None:
        raise ValueError(
            f"normalization must be None, but got {normalization!r}. Scores are never transformed, "
            "and logits give the same curve as their sigmoid. Leave it out, and apply .sigmoid() "
            "yourself if you want thresholds as probabilities."
        )


def _check_label(name: str, label: Any) -> Label:
    label = _plain(label)
    if label is None or isinstance(label, str):
        return label
    if isinstance(label, float):
        if name == "ignore_index" and math.isnan(label):
            return math.nan
        label = int(label) if label.is_integer() else label
    return check_integer(name, label)


def _check_ignored(ignored: Any) -> Label | tuple[Label, ...]:
    """One label, or a tuple of several in an order that does not depend on how they were given."""
    if isinstance(ignored, str | bytes) or not isinstance(_plain(ignored), Collection):
        return _check_label("ignore_index", ignored)
    distinct = {repr(label): label for label in (_check_label("ignore_index", i) for i in ignored)}
    labels = tuple(distinct[key] for key in sorted(distinct) if key != "None")
    return labels if len(labels) > 1 else next(iter(labels), None)


def _check_names(names: Any, count: int, of: str) -> tuple[str, ...]:
    expected = f"names must be a list of {count} distinct strings, in the order of the columns"
    if isinstance(names, str | Mapping | Set) or not isinstance(names, Iterable):
        raise TypeError(f"{expected}, but got a {type(names).__name__}.")
    names = tuple(names)
    if others := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"{expected}, but holds {others[0]!r}.")
    if len(names) != count:
        raise ValueError(f"{expected}, but has {len(names)}. Check it against {of}.")
    ((commonest, times),) = Counter(names).most_common(1)
    if times > 1:
        raise ValueError(f"{expected}, but holds {str(commonest)!r} {times} times.")
    return tuple(map(str, names))


class Grid:
    """The thresholds of a binned curve, from high to low."""

    def __init__(self, thresholds: int | Values) -> None:
        thresholds = _plain(thresholds)
        self.even = isinstance(thresholds, Integral)
        # Python floats have no dtype of their own: as in `preds >= 0.7`, they take the scores'.
        self._untyped = isinstance(thresholds, Sequence)
        if self.even:
            size = check_integer("thresholds", thresholds, least=2)
            _check_grid_size(size)
            values = torch.linspace(0, 1, size, dtype=torch.float32, device=CPU)
        else:
            if isinstance(thresholds, Sized):  # A range has its length long before its values.
                _check_grid_size(len(thresholds))
            values = as_tensor("thresholds", thresholds).cpu()
            if values.ndim != 1 or not len(values) or values.isnan().any():
                raise ValueError(
                    "thresholds must be an int of at least 2, or a flat, non-empty list of scores "
                    f"without NaN, but got {thresholds!r}."
                )
        self._values = values.double().sort(descending=True).values + 0.0
        self._by_dtype: dict[Any, Tensor] = {}

    @functools.cached_property
    def needs_probabilities(self) -> bool:
        """Whether the grid is meant for [0, 1]. One or two cuts there may well be logits."""
        return self.even or (len(self) > 2 and bool(self._values[0] <= 1 and self._values[-1] >= 0))

    def refuse_logits(self) -> None:
        """Raise if the thresholds are in the units of logits, which a softmax has replaced."""
        values = self._values.numpy()
        if len(outside := values[np.isfinite(values) & (abs(values - 0.5) > 0.51)]):
            raise ValueError(
                "preds are logits, so thresholds are compared with their softmax, but thresholds "
                f"holds {outside[0]:g}. Give thresholds in [0, 1], or pass softmax=False to "
                "compare them with the logits as they are."
            )

    def values(self, dtype: torch.dtype, device: torch.device = CPU) -> Tensor:
        """The thresholds in the scores' dtype, rounded up so that `>=` picks the same scores."""
        if (dtype, device) not in self._by_dtype:
            with torch.inference_mode(False):
                exact = self._values
                if self._untyped and dtype != torch.float64:
                    exact = exact.float().double()
                near = exact.to(dtype)
                above = near.nextafter(torch.full_like(near, math.inf))
                rounded = near.where(near.double() >= exact, above)
                self._by_dtype[dtype, device] = send(rounded, device)
        return self._by_dtype[dtype, device]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must open where there is no accelerator."""
        return {**self.__dict__, "_by_dtype": {}}

    def __len__(self) -> int:
        return len(self._values)

    def __str__(self) -> str:
        if self.even:
            return str(len(self))
        digest = hashlib.sha256(self._values.numpy().astype("<f8").tobytes()).hexdigest()[:16]
        return f"<{len(self)} {'listed' if self._untyped else 'typed'} values {digest}>"


def _check_grid_size(size: int) -> None:
    if size > MAX_THRESHOLDS:
        raise ValueError(
            f"thresholds can hold at most {MAX_THRESHOLDS} values, but got {size}. "
            "Leave it at None for the exact curve."
        )


_even_grid = functools.lru_cache(16)(Grid)


class Options:
    """The checked options that say how samples are read. These are a binary task's."""

    task: Task = "binary"
    columns = 0  # the number of classes or labels
    softmax: bool | None = None
    names: tuple[str, ...] | None = None  # of the columns
    by_group = False

    def __init__(
        self,
        thresholds: Thresholds,
        ignore_index: Ignored,
        validate_args: bool,
        pos_label: Label,
        on_undefined: OnUndefined,
    ) -> None:
        if not isinstance(validate_args, bool):
            raise TypeError(f"validate_args must be True or False, but got {validate_args!r}.")
        check_choice("on_undefined", on_undefined, ("nan", "raise"))
        self.ignore_index = None if ignore_index is None else _check_ignored(ignore_index)
        self.pos_label = None if pos_label is None else _check_label("pos_label", pos_label)
        if pos_label is not None and self.pos_label in self.ignored:
            raise ValueError(
                f"pos_label and ignore_index are both {self.pos_label!r}, which would ignore every "
                "positive sample. Change one of them."
            )
        if thresholds is None:
            self.grid = None
        else:
            few = type(thresholds) is int and thresholds <= 1 << 16
            self.grid = _even_grid(thresholds) if few else Grid(thresholds)  # type: ignore[arg-type]
        self.validate_args = validate_args
        self.on_undefined = on_undefined

    @property
    def ignored(self) -> tuple[Label, ...]:
        """The labels that `ignore_index` names."""
        given = self.ignore_index
        return given if isinstance(given, tuple) else () if given is None else (given,)

    @functools.cached_property
    def class_indices(self) -> dict[str, int]:
        """Of the strings that a multiclass target may hold."""
        return {name: i for i, name in enumerate(self.names or ()) if self.task == "multiclass"}

    @functools.cached_property
    def ignored_numbers(self) -> tuple[Any, ...]:
        """What `ignored` labels are, once any strings in `target` have become numbers."""
        if isinstance(self.pos_label, str):
            return (VOID,) * bool(self.ignored)
        if (indices := self.class_indices) and self.ignored:
            return VOID, *(indices.get(i, VOID) if isinstance(i, str) else i for i in self.ignored)
        if strings := [label for label in self.ignored if isinstance(label, str)]:
            raise TypeError(
                f"ignore_index must be an integer, but got {strings[0]!r}. It may be a string only "
                "beside a string pos_label, or beside the names of a multiclass task."
            )
        return self.ignored

    def for_classes(self, num_classes: int, softmax: bool | None, names: Names = None) -> None:
        if softmax is not None and not isinstance(softmax, bool):
            raise TypeError(f"softmax must be True, False or None, but got {softmax!r}.")
        self.task, self.softmax = "multiclass", softmax
        self._set_columns("num_classes", num_classes, names, least=2)

    def for_labels(self, num_labels: int, names: Names = None) -> None:
        self.task = "multilabel"
        self._set_columns("num_labels", num_labels, names, least=1)

    def for_task(
        self, task: Task, num_classes: Any, num_labels: Any, softmax: bool | None, names: Names
    ) -> None:
        task = check_task(task)
        for name, value, own in (
            ("pos_label", self.pos_label, "binary"),
            ("softmax", softmax, "multiclass"),
            ("names", names, "multiclass and multilabel"),
        ):
            if value is not None and task not in own:
                raise ValueError(f"{name} is for {own} tasks, but task is {task!r}. Leave it out.")
        if task == "multiclass":
            self.for_classes(num_classes, softmax, names)
        elif task == "multilabel":
            self.for_labels(num_labels, names)

    def _set_columns(self, name: str, columns: int, names: Names, least: int) -> None:
        self.columns = columns = check_integer(name, columns, least)
        if names is not None:
            self.names = _check_names(names, columns, name)
        if columns > MAX_COLUMNS:
            raise ValueError(f"{name} can be at most {MAX_COLUMNS}, but got {columns}.")
        if self.grid is not None and columns * len(self.grid) > MAX_BINS:
            raise ValueError(
                f"{name} times the number of thresholds can be at most {MAX_BINS}, but got "
                f"{columns} times {len(self.grid)}. Use fewer thresholds, or None for exact curves."
            )

    def for_groups(self) -> None:
        self.by_group = True

    def column_name(self, i: int) -> str:
        return self.names[i] if self.names else str(i)

    @functools.cached_property
    def names_digest(self) -> str:
        """Equal for equal `names`, and empty without any."""
        return f"{zlib.crc32(ascii(self.names).encode()):08x}" if self.names else ""

    def __str__(self) -> str:
        """The options that shape a state. Checkpoints store this text, so it must not change."""
        text = (
            f"thresholds={self.grid}, ignore_index={self.ignore_index!r}, "
            f"pos_label={self.pos_label!r}"
        )
        if self.task == "multiclass":
            return f"num_classes={self.columns}, softmax={self.softmax}, {text}"
        if self.task == "multilabel":
            return f"num_labels={self.columns}, {text}"
        return f"by group, {text}" if self.by_group else text
