"""From a batch to `Samples`, with every check on its values.

The host raises at once. An accelerator cannot look at a value without waiting, so there a batch
with a fault becomes absent, and a flag stays on the device until someone reads it.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, cast, greatest, is_float, least, namespace, to_array, to_tensor
from .._backend.sums import running_sum
from .._backend.threads import map_threads, shared_block_size, thread_count
from .._options import Label, Options
from . import facts, flags, remedies
from .batch import Batch
from .samples import ABSENT, NO_CLASS, Samples, absent_label

_FLOATS = torch.float32, torch.float64
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}  # Negative values become huge.


class Checked(NamedTuple):
    """A batch whose values have been checked. Only its labels are sure to have their own memory.

    On the host, a field may be a NumPy array: making a tensor takes as long as checking it.
    """

    scores: Array
    labels: Array
    weights: Array | None = None
    groups: Array | None = None
    flags: int = 0
    unread: Tensor | None = None  # more flags, which are still on the accelerator
    some_absent: bool = False  # whether the host has seen an absent label
    source: torch.device | None = None  # where the batch came from, if it had to leave there

    @property
    def device(self) -> torch.device:
        """Where its results belong."""
        return self.source or (
            self.labels.device if isinstance(self.labels, Tensor) else arrays.CPU
        )

    def samples(self) -> Samples:
        return Samples.of(to_tensor(self.scores), to_tensor(self.labels), self.weights, self.groups)

    def trimmed(self, copy: bool) -> "Checked":
        """Without the absent rows that the host has seen. With `copy`, it shares no memory."""
        scores, labels, weights, groups, known, unread, some_absent, source = self
        if some_absent and labels.ndim == 1:
            both = zip(self[:4], self.samples().present(), strict=True)
            fields = (None if given is None else kept for given, kept in both)
            return Checked(*fields, known, unread, False, source)  # type: ignore[arg-type, call-arg]
        if not copy:
            return self
        weights = weights if weights is None else arrays.copy(weights)
        groups = groups if groups is None else arrays.copy(groups)
        return Checked(arrays.copy(scores), labels, weights, groups, known, unread, False, source)


class _Check(NamedTuple):
    fault: int
    values: Array
    wrong: Array  # a mask over `values`


class _BadValueError(Exception):
    """Holds a fault and its value, until the whole batch is at hand to choose the remedy."""


def read(batch: Batch, options: Options, wait: bool = False, sizes: Sequence[int] = ()) -> Checked:
    """Check a batch's values. Every sample that enters a metric or a function comes through here.

    A bad value raises `ValueError` on the host, and with `wait` on any device. An accelerator can
    check several batches in one call: they lie end to end, and have `sizes` rows each.
    """
    preds, target, weights, groups, shape, found, _ = batch
    # The usual batch is small, has neither weights nor groups, and holds nothing to leave out.
    is_plain = weights is groups is None and found & flags.UNPAIRED and preds.dtype in _FLOATS
    if is_plain and preds.is_cpu and 0 < preds.numel() <= arrays.HOST_BLOCK:
        values, plain = preds.numpy(), _plain_labels(to_array(target), options)
        if plain is not None and _usual_scores(values, options):
            return Checked(values, plain, None, None, found)

    if not preds.is_cpu and arrays.on_host(arrays.storing_device(preds.device)):
        moved = (tensor if tensor is None else tensor.cpu() for tensor in batch[:4])
        return read(Batch(*moved, shape, found), options)._replace(source=preds.device)  # type: ignore[arg-type, call-arg]

    scores, weights, groups = _converted(batch)
    unread, some_absent = None, False
    if wait or scores.is_cpu or not scores.numel():
        try:
            labels, some_absent = _labels_in_blocks(batch, scores, weights, options)
        except _BadValueError as error:
            fault, value = error.args
            raise ValueError(remedies.message(fault, value, preds, target, options)) from None
    else:
        labels, unread = _labels_without_waiting(batch, scores, weights, options, sizes)
    if not found & flags.UNPAIRED:
        found, unread = flags.with_more(found, unread, facts.of_pairs(labels, shape))
    return Checked(scores, labels, weights, groups, found, unread, some_absent)


def _labels_in_blocks(
    batch: Batch, scores: Tensor, weights: Tensor | None, options: Options
) -> tuple[Tensor, bool]:
    """The labels, and whether any is absent. The host's threads share a large batch."""
    count = scores.numel()
    if count <= arrays.HOST_BLOCK or count <= (size := shared_block_size(count, scores.device)):
        labels, some_absent = _checked_labels(batch, scores, weights, options)
        return to_tensor(labels), some_absent

    arrays.keep_blocks_mapped()
    dtype = torch.int32 if options.task == "multiclass" else torch.uint8
    labels = arrays.empty(tuple(batch.target.shape), dtype, scores.device)
    out, step = to_array(labels), -(-size // (options.columns or 1))

    def read_piece(rows: slice) -> bool:
        own = scores[rows], None if weights is None else weights[rows]
        out[rows], some_absent = _checked_labels(batch.take(rows), *own, options)
        return some_absent

    threads = thread_count(count, scores.device)
    return labels, any(map_threads(read_piece, arrays.slices(len(labels), step), threads))


def _labels_without_waiting(
    batch: Batch, scores: Tensor, weights: Tensor | None, options: Options, sizes: Sequence[int]
) -> tuple[Tensor, Tensor | None]:
    """The labels, of which a faulty batch's are all absent, and the faults' flags."""
    labels, _, checks = _label(batch, scores, weights, options)
    if not checks:
        return labels, None
    masks = [(w.any(1) if w.ndim > 1 else w).view(torch.uint8) for _, _, w in checks]
    faults = masks[0] if checks[0].fault == 1 else masks[0] * checks[0].fault  # of each row
    for check, mask in zip(checks[1:], masks[1:], strict=True):
        faults = faults.add(mask, alpha=check.fault)
    worst = faults.amax()
    if len(sizes) > 1:
        edges = arrays.upload([0, *accumulate(sizes)], faults)
        spoilt = running_sum(faults).index_select(0, edges).diff() > 0
        spoilt = spoilt.repeat_interleave(edges.diff(), output_size=len(faults))
        spoilt = spoilt.view(-1, *[1] * (labels.ndim - 1))
    else:
        spoilt = worst > 0
    return labels.masked_fill(spoilt, absent_label(labels)), worst


def _converted(batch: Batch) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The scores, weights and groups in the dtypes that `Samples` has."""
    scores, _, weights, groups = batch[:4]
    if not scores.is_floating_point():
        scores = scores.to(arrays.widest_float(scores.device))
    if weights is not None and weights.dtype != torch.float32:
        narrow = weights.element_size() <= 2
        weights = weights.to(torch.float32 if narrow else arrays.widest_float(scores.device))
    return scores, weights, None if groups is None else groups.long()


def _checked_labels(
    batch: Batch, scores: Tensor, weights: Tensor | None, options: Options
) -> tuple[Array, bool]:
    if (labels := _usual_labels(batch, weights, options)) is not None:
        return labels, False
    labels, absent, checks = _label(batch, scores, weights, options)
    xp = namespace(labels)
    if xp is torch and checks and not torch.stack([check.wrong.any() for check in checks]).any():
        checks = []  # A single wait has shown that none of them fails.
    for fault, values, wrong in checks:
        if xp.count_nonzero(wrong):
            raise _BadValueError(fault, values[wrong][0].item())
    return labels, absent is not None and xp is np and bool(np.count_nonzero(absent))


def _usual_labels(batch: Batch, weights: Tensor | None, options: Options) -> np.ndarray | None:
    """The labels of a host batch, if a few reductions show that `_label` would find no fault."""
    preds, target, _, groups = batch[:4]
    if not (preds.is_cpu and preds.numel()):
        return None
    if groups is not None and groups.is_floating_point():
        return None
    if weights is not None and not 0 < least(mass := weights.numpy()) <= greatest(mass) < math.inf:
        return None
    if preds.dtype in arrays.HALF_FLOATS and not _needs_probabilities(options):
        fine = not _has_half_nan(preds)
    else:
        fine = _usual_scores(to_array(preds), options)
    return _plain_labels(to_array(target), options) if fine else None


def _usual_scores(scores: np.ndarray, options: Options) -> bool:
    highest = greatest(scores)
    if options.grid is not None and _needs_probabilities(options):
        return highest <= 1 and least(scores) >= 0
    if scores.dtype.kind != "f":
        return least(scores) > -(2**53) and highest < 2**53
    return highest == highest


def _plain_labels(classes: np.ndarray, options: Options) -> np.ndarray | None:
    """A copy in the dtype of `Samples`, if all are labels as they stand."""
    if options.pos_label is not None or options.ignore_index is not None:
        return None
    kind = classes.dtype.kind
    if options.task == "multiclass":
        fine = kind != "f" and least(classes) >= 0 and greatest(classes) < options.columns
        return classes.astype(np.int32) if fine else None
    if kind == "f":
        positive = classes == 1
        return None if np.count_nonzero(classes != positive) else positive.view(np.uint8)
    fine = greatest(classes.view(_UNSIGNED[classes.itemsize])) <= 1
    return classes.astype(np.uint8) if fine else None


def _has_half_nan(preds: Tensor) -> bool:
    """Whether 16-bit scores hold a NaN. Looking at their bits saves widening them."""
    infinity = 0x7C00 if preds.dtype == torch.float16 else 0x7F80
    return greatest(preds.view(torch.int16).numpy() & 0x7FFF) > infinity


def _needs_probabilities(options: Options) -> bool:
    may_be_logits = options.task == "multiclass" and options.softmax is not False
    return options.grid is not None and options.grid.needs_probabilities and not may_be_logits


def _label(
    batch: Batch, scores: Tensor, weights: Tensor | None, options: Options
) -> tuple[Array, Array | None, list[_Check]]:
    """The labels, where they are absent, and the checks on those that are not."""
    classes = to_array(batch.target)
    xp = namespace(classes)
    # `text.labels` has turned any strings into numbers.
    positive_label = 1 if isinstance(options.pos_label, str) else options.pos_label
    absent = None
    for ignored in options.ignored_numbers:
        absent = _equals(classes, ignored) if absent is None else absent | _equals(classes, ignored)
    mass = None if weights is None else to_array(weights)
    if mass is not None:
        absent = mass == 0 if absent is None else absent | (mass == 0)

    checks = []
    if options.task == "multiclass":
        with np.errstate(invalid="ignore"):
            labels = cast(cast(classes, xp.int64).clip(0, options.columns - 1), xp.int32)
        if options.validate_args:
            exact = cast(classes, xp.int64) if xp is torch and not is_float(classes) else classes
            checks.append(_Check(flags.CLASS, classes, labels != exact))
        if absent is not None:
            labels = xp.where(absent, NO_CLASS, labels)
    else:
        positive = classes == 1 if positive_label is None else _equals(classes, positive_label)
        labels = positive.view(xp.uint8)
        if absent is not None:
            labels = (positive & ~absent).view(xp.uint8) + absent.view(xp.uint8) * ABSENT
        if options.validate_args and positive_label is None:
            checks.append(_Check(flags.LABEL, classes, _differs(classes, positive)))
        elif options.validate_args and is_float(classes):
            checks.append(_Check(flags.FRACTIONAL_LABEL, classes, ~_is_whole(classes)))
    if not options.validate_args:
        return labels, absent, []

    checks = [*_score_checks(batch.preds, scores, options), *checks]
    if mass is not None:
        checks.append(_Check(flags.WEIGHT, mass, ~((mass >= 0) & (mass < math.inf))))
    if batch.groups is not None and batch.groups.is_floating_point():
        ids, gapless = to_array(batch.groups), 2 / torch.finfo(batch.groups.dtype).eps
        checks.append(_Check(flags.GROUP, ids, ~(_is_whole(ids) & (abs(ids) < gapless))))
    if absent is not None:
        present = ~absent
        checks = [c._replace(wrong=c.wrong & _shaped(present, c.wrong.ndim)) for c in checks]
    return labels, absent, checks


def _shaped(mask: Array, ndim: int) -> Array:
    """A mask of rows or of their columns, for the one or the other."""
    return mask if mask.ndim == ndim else mask[:, None] if ndim == 2 else mask.any(1)


def _score_checks(preds: Tensor, floats: Tensor, options: Options) -> list[_Check]:
    scores = to_array(floats) if floats.is_cpu else floats
    if preds.is_floating_point():
        checks = [_Check(flags.NAN_SCORE, scores, scores != scores)]
    else:
        checks = [_Check(flags.ROUNDED_SCORE, to_array(preds), _rounded(preds, floats))]
    if _needs_probabilities(options):
        checks.append(_Check(flags.OFF_GRID_SCORE, scores, (scores < 0) | (scores > 1)))
    return checks


def _differs(classes: Array, positive: Array) -> Array:
    if isinstance(classes, Tensor) and classes.dtype.is_signed:
        return classes != positive  # One launch, but torch promotes no wide unsigned dtype.
    return (classes != 0) ^ positive


def _is_whole(values: Array) -> Array:
    xp = namespace(values)
    return xp.isfinite(values) & (xp.floor(values) == values)


def _equals(classes: Array, label: Label) -> Array:
    if label != label:
        return classes != classes
    if isinstance(classes, Tensor) and not is_float(classes) and classes.dtype != torch.bool:
        # torch would wrap the label around, so that a uint8 255 equals -1.
        limits = torch.iinfo(classes.dtype)
        if not limits.min <= label <= limits.max:  # type: ignore[operator]
            return torch.zeros_like(classes, dtype=torch.bool)
    return classes == label


def _rounded(integers: Tensor, floats: Tensor) -> Array:
    """Where converting the integers to floats changed them, as it can only very large ones."""
    whole, converted = to_array(integers), to_array(floats)
    suspect = abs(converted) >= 2 / torch.finfo(floats.dtype).eps
    if integers.element_size() <= 2 or (integers.is_cpu and not suspect.any()):
        return suspect
    # Some hardware saturates on the way back, which would hide a change at the very top.
    too_high = converted >= float(torch.iinfo(integers.dtype).max + 1)
    return too_high | (to_array(floats.to(integers.dtype)) != whole)
