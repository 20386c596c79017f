"""What is known of some samples, as bits that combine by `|` over batches and ranks.

A *fault* is a bad value. A *fact* is something that only all samples together can make an error of,
or that decides how they are read. Checkpoints store these bits, so a bit never changes meaning.
"""

from torch import Tensor

NAN_SCORE = 1 << 0
ROUNDED_SCORE = 1 << 1
OFF_GRID_SCORE = 1 << 2
LABEL = 1 << 3
FRACTIONAL_LABEL = 1 << 4
WEIGHT = 1 << 5
CLASS = 1 << 6
GROUP = 1 << 7
FAULTS = (1 << 8) - 1

UNPAIRED = 1 << 8  # Some label is not one of a one-hot pair.
FIRST_OF_PAIR = 1 << 9  # A positive label is in the first of two columns.
SECOND_OF_PAIR = 1 << 10
MAPS = 1 << 11  # A batch had several values for each leading row.
NAMED_GROUPS = 1 << 12  # Group ids were made from strings.
LOGITS = 1 << 13  # A multiclass score has shown that they are logits.
BINNED_AS_LOGITS = 1 << 14  # In format version 2 only: rows were binned just with a softmax.
BINNED_AS_GIVEN = 1 << 15  # Rows of multiclass scores were binned just without a softmax.
REPLICATED = 1 << 16  # In format version 2 only: each sample is there once for each rank.
FOLDED_WEIGHTS = 1 << 17  # Samples of equal score and label were joined, and their weights summed.

MIN_ONE_HOT_PAIRS = 32  # Fewer can be one-hot by chance.

# Each fault's cause, and its usual remedy.
_MESSAGES = {
    NAN_SCORE: (
        "preds must not hold NaN, but got {}.",
        "Check the model's output for an overflow, or give those samples the label ignore_index.",
    ),
    ROUNDED_SCORE: (
        "Integer preds are read as float64, but got {}, which that would round.",
        "Subtract an offset, or convert them yourself if rounding is acceptable.",
    ),
    OFF_GRID_SCORE: (
        "thresholds is a grid on [0, 1], but preds holds {}.",
        "Pass probabilities, such as logits.sigmoid(), list the thresholds in the scores' units, "
        "with one outside [0, 1], or leave thresholds at None for the exact curve.",
    ),
    LABEL: (
        "target must hold only the labels 0 and 1, but got {}.",
        "Set ignore_index to leave a label out, or pos_label to name the positive class.",
    ),
    FRACTIONAL_LABEL: (
        "target must hold whole numbers, but got {}.",
        "Turn soft labels into classes.",
    ),
    WEIGHT: (
        "sample_weight must be finite and >= 0, but got {}.",
        "Weight 0 leaves a sample out.",
    ),
    CLASS: (
        "target must hold classes from 0 to num_classes - 1, but got {}.",
        "Check num_classes, or set ignore_index to leave a label out.",
    ),
    GROUP: (
        "groups must hold whole numbers that their dtype tells apart, but got {}.",
        "Pass int64 ids, or strings.",
    ),
}


def with_more(known: int, unread: Tensor | None, more: int | Tensor) -> tuple[int, Tensor | None]:
    """Add flags to those that the host knows, or to those that are still on an accelerator."""
    if isinstance(more, Tensor):
        return known, more if unread is None else unread | more
    return known | more, unread


def message(flags: int, value: object = "an invalid value", remedy: str | None = None) -> str:
    """The message of the first fault in `flags`."""
    cause, usual = next(texts for fault, texts in _MESSAGES.items() if flags & fault)
    return f"{cause.format(value)} {remedy or usual}"


def all_one_hot(flags: int) -> bool:
    """Whether all labels came in one-hot pairs, with positives in both columns."""
    return flags & (UNPAIRED | FIRST_OF_PAIR | SECOND_OF_PAIR) == FIRST_OF_PAIR | SECOND_OF_PAIR


def refuse_one_hot(labels: float) -> None:
    """Raise if this many labels are too many to be `all_one_hot` by chance."""
    if labels >= 2 * MIN_ONE_HOT_PAIRS:
        raise ValueError(
            "target is one-hot over two columns, and pooling both columns would flatter even a "
            "model at chance. Pass the positive class alone, such as probs[:, 1] or logits[:, 1] - "
            "logits[:, 0] with target[:, 1], or use MulticlassAUROC with target.argmax(1). To pool "
            "the columns on purpose, flatten both tensors."
        )


def refuse_replicated(flags: int) -> None:
    """For results that depend on how many samples there are."""
    if flags & REPLICATED:
        raise ValueError(
            "This state was saved in sync from ranks that all held the same samples, so it has "
            "each of them several times. Its areas and curves are right. For counts and "
            "intervals, reset the metric and evaluate again."
        )


def refuse_mixed_bins(flags: int) -> None:
    """Raise if some batch was not binned in the way that all samples together call for."""
    if flags & (BINNED_AS_GIVEN if flags & LOGITS else BINNED_AS_LOGITS):
        raise ValueError(
            "Some batches were binned as probabilities, and others as logits. Pass softmax=True "
            "if all are logits, or else give every batch as probabilities and pass softmax=False."
        )
