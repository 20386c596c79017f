"""The first step of every function."""

from .._backend.conversion import Values
from .._evaluate.pool import Pool
from .._inputs.batch import align
from .._inputs.checks import read
from .._options import Options
from .._state.kinds import empty_state


def pool_of(
    options: Options,
    preds: Values,
    target: Values,
    sample_weight: Values | None = None,
    groups: Values | None = None,
) -> Pool:
    """The checked samples of one call."""
    batch = align(options, preds, target, sample_weight, groups)
    state = empty_state(options).of(read(batch, options, wait=True))
    if batch.group_names:
        state = state.naming(batch.group_names)
    pool = Pool(state, batch.preds.device, options.on_undefined)
    pool.refuse_one_hot()
    return pool
