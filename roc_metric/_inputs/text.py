"""Labels and group ids that come as strings."""

import hashlib
import math

import numpy as np
from torch import Tensor

from .._backend.conversion import is_text
from .._options import Options
from .samples import ABSENT


def labels(target: np.ndarray | Tensor, options: Options) -> np.ndarray:
    """1 for `pos_label`, `ABSENT` for `ignore_index`, and 0 for every other string."""
    if not math.prod(target.shape):
        return np.zeros(target.shape, np.uint8)
    if not isinstance(options.pos_label, str):
        remedy = "Convert them to class indices." if options.columns else "Set pos_label to one."
        raise TypeError(f"target must hold real numbers, but got strings. {remedy}")
    if isinstance(target, Tensor) or not (is_text(target) or _all_missing(target)):
        raise TypeError(
            f"pos_label is the string {options.pos_label!r}, but target holds numbers. Pass the "
            "positive label as a number."
        )
    missing = _missing(target)
    names = target if target.dtype.kind in "UT" else target.astype(str)
    codes = np.array(names == options.pos_label, np.uint8)
    if isinstance(options.ignore_index, str):
        codes[names == options.ignore_index] = ABSENT
    if missing.any():
        if not isinstance(options.ignore_index, float):
            raise ValueError(
                f"target holds strings, but also {target[missing][0]!r}. To leave out missing "
                'labels, set ignore_index=float("nan").'
            )
        codes[missing] = ABSENT
    return codes


def group_ids(groups: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each name, so that all batches and ranks give it the same id."""
    if (missing := _missing(groups)).any():
        raise ValueError(
            f"groups holds strings, but also {groups[missing][0]!r}. Give every sample a group."
        )
    names = (groups.astype(str) if groups.dtype.kind == "S" else groups).ravel().tolist()
    ids = {name: _hash(name) for name in set(names)}
    return np.fromiter(map(ids.__getitem__, names), np.int64, len(names)).reshape(groups.shape)


def _hash(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _all_missing(target: np.ndarray) -> bool:
    """Whether a batch has only missing labels, and so does not look like text."""
    return target.dtype.kind == "f" and bool(np.isnan(target).all())


def _missing(names: np.ndarray) -> np.ndarray:
    """Where an array holds None, NaN or anything else that is not a string."""
    if names.dtype.kind != "O":
        return np.full(names.shape, not is_text(names))
    return np.array([not isinstance(name, str) for name in names.flat]).reshape(names.shape)
