"""Labels and group ids that come as strings."""

import hashlib
import math
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
from torch import Tensor

from .._backend.conversion import is_text
from .._options import VOID, Options


def labels(target: np.ndarray | Tensor, options: Options) -> np.ndarray:
    """A class's index, or 1 for `pos_label` and 0 for other strings. Ignored ones become `VOID`."""
    if not math.prod(target.shape):
        return np.zeros(target.shape, np.uint8)
    if not (isinstance(options.pos_label, str) or options.class_indices):
        remedy = {
            "binary": "Set pos_label to one.",
            "multiclass": "Pass the classes' strings as names=, or convert them to class indices.",
            "multilabel": "Pass 0 or 1 for each label.",
        }[options.task]
        raise TypeError(f"target must hold real numbers, but got strings. {remedy}")
    if isinstance(target, Tensor) or not (is_text(target) or _all_missing(target)):
        raise TypeError(
            f"pos_label is the string {options.pos_label!r}, but target holds numbers. Pass the "
            "positive label as a number."
        )
    missing = _missing(target)
    if missing.any() and all(label == label for label in options.ignored):
        raise ValueError(
            f"target holds strings, but also {target[missing][0]!r}. To leave out missing "
            'labels, set ignore_index=float("nan").'
        )
    strings = target if target.dtype.kind in "UT" else target.astype(str)
    ignored = [label for label in options.ignored if isinstance(label, str)]
    for label in ignored:
        missing |= strings == label
    codes = np.full(target.shape, VOID)
    if options.class_indices:
        codes[~missing] = _class_indices(strings[~missing].tolist(), options)
    else:
        np.copyto(codes, strings == options.pos_label, where=~missing)
    return codes


def _class_indices(strings: list[str], options: Options) -> np.ndarray:
    indices = options.class_indices
    try:
        return np.fromiter(map(indices.__getitem__, strings), np.int64, len(strings))
    except KeyError as error:
        (unknown,) = error.args
        near = "".join(f" Is it {name!r}?" for name in get_close_matches(unknown, indices, 1))
        raise ValueError(
            f"target holds {unknown!r}, which is not among names.{near} To leave it out, set "
            f"ignore_index={unknown!r}."
        ) from None


def group_ids(groups: np.ndarray) -> tuple[np.ndarray, Collection[str]]:
    """A hash of each name, which all batches and ranks agree on, and then the distinct names."""
    if (missing := _missing(groups)).any():
        raise ValueError(
            f"groups holds strings, but also {groups[missing][0]!r}. Give every sample a group."
        )
    names = (groups.astype(str) if groups.dtype.kind == "S" else groups).ravel().tolist()
    ids = {name: group_id(name) for name in set(names)}
    hashes = np.fromiter(map(ids.__getitem__, names), np.int64, len(names))
    return hashes.reshape(groups.shape), ids.keys()


def group_id(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _all_missing(target: np.ndarray) -> bool:
    """Whether a batch has only missing labels, and so does not look like text."""
    return target.dtype.kind == "f" and bool(np.isnan(target).all())


def _missing(names: np.ndarray) -> np.ndarray:
    """Where an array holds None, NaN or anything else that is not a string."""
    if names.dtype.kind != "O":
        return np.full(names.shape, not is_text(names))
    return np.array([not isinstance(name, str) for name in names.flat], bool).reshape(names.shape)
