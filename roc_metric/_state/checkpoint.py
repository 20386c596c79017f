"""The format of a persistent state. Every version that was ever released must stay readable."""

import copy
from typing import Any

import torch

from .._backend.arrays import CPU
from .._options import Options
from .._state.state import State

FORMAT_VERSION = 1


def header(options: Options) -> dict[str, Any]:
    """What is saved beside the state's columns."""
    return {"format_version": torch.tensor(FORMAT_VERSION, device=CPU), "options": str(options)}


def take_state(state_dict: dict[str, Any], prefix: str, empty: State) -> State | None:
    """Remove a saved state from `state_dict` and return a copy of it, if there is one."""
    keys = "format_version", "options", *empty.names
    saved = {key: state_dict.pop(prefix + key) for key in keys if prefix + key in state_dict}
    if not saved:
        return None
    version = saved.get("format_version")
    if version is None or int(version) != FORMAT_VERSION:
        raise ValueError(
            f"This roc_metric reads metric states of format version {FORMAT_VERSION}, but the "
            f"checkpoint has version {version}. Upgrade roc_metric."
        )
    if saved.get("options") != str(empty.options) or len(saved) != len(keys):
        raise ValueError(
            f"Expected the whole state of a metric with {empty.options}, but the checkpoint has "
            f"{sorted(saved)} from one with {saved.get('options')}. Build the metric with the "
            "options that it was saved with."
        )
    return empty.with_columns([copy.deepcopy(saved[name]) for name in empty.names])
