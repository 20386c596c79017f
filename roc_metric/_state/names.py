"""The strings that a state's group ids were made from."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor


class NameSet(frozenset[str]):
    @cached_property
    def tensor(self) -> Tensor:
        """The bytes of a JSON list. A collection asks for it at every update."""
        return torch.from_numpy(np.frombuffer(json.dumps(sorted(self)).encode(), np.uint8).copy())


Names: TypeAlias = tuple[NameSet, ...]  # disjoint, and each over twice as large as the next


def with_more(names: Names, more: Iterable[str]) -> Names:
    """Joining only sets of like size keeps the cost of many small batches near linear."""
    new, kept = frozenset(more), list(names)
    for known in names:
        new -= known
    if not new:
        return names
    while kept and len(kept[-1]) <= 2 * len(new):
        new |= kept.pop()
    return *kept, NameSet(new)


def names_from_tensors(tensors: Sequence[Tensor]) -> Names:
    lists = (json.loads(tensor.cpu().numpy().tobytes()) for tensor in tensors)
    return with_more((), (name for own in lists for name in own))
