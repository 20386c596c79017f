"""The private torchmetrics methods that we override are still there, and still called."""

import inspect

import pytest
from torchmetrics import Metric
from torchmetrics.wrappers import Running

from roc_metric.metrics._base import StateMetric

HOOKS = {
    "_wrap_update": (["update"], Metric.__init__),
    "_wrap_compute": (["compute"], Metric.__setstate__),
    "_copy_state_dict": ([], Metric.sync),
    "_sync_dist": (["dist_sync_fn", "process_group"], Metric.sync),
    "_reduce_states": (["incoming_state"], Running.compute),
    "_apply": (["fn", "exclude_state"], Metric.to),
    "_load_from_state_dict": (
        [
            "state_dict",
            "prefix",
            "local_metadata",
            "strict",
            "missing_keys",
            "unexpected_keys",
            "error_msgs",
        ],
        Metric.load_state_dict,
    ),
}


@pytest.mark.parametrize("name", HOOKS)
def test_the_hook_has_its_signature_and_its_caller(name):
    parameters, caller = HOOKS[name]
    assert list(inspect.signature(getattr(Metric, name)).parameters)[1:] == parameters
    assert f".{name}(" in inspect.getsource(caller)


def test_no_private_method_is_overridden_by_accident():
    ours = [cls for cls in StateMetric.__mro__ if cls.__module__.startswith("roc_metric.")]
    private = {name for cls in ours for name in vars(cls) if name[0] == "_" and name[1] != "_"}
    assert {name for name in private if inspect.isfunction(getattr(Metric, name, None))} == set(
        HOOKS
    )
