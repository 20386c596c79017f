"""Whether a pool's samples or groups can stand as the independent units of an interval."""

from torch import Tensor

from .._backend.arrays import CPU
from .._inputs import flags
from .._inputs.samples import Samples, as_one
from .._stats.undefined import warn
from .._stats.variance import NotCoveredError
from .pool import Pool

FEW_GROUPS = 5


def check(pool: Pool, within_groups: bool = False) -> None:
    """Refuse samples whose number is unknown, or would overstate what is known."""
    if pool.grouped and not within_groups:  # Copies of a sample share its group.
        return
    pool.refuse_replicated()
    if pool.flags & flags.MAPS:
        remedy = "Flatten" if within_groups else "Pass groups, with an id for each row, or flatten"
        raise NotCoveredError(
            "The input has several values for each leading row, such as an image's pixels, and "
            "treating those as independent would give far too narrow an interval. "
            f"{remedy} the input if its values really are independent."
        )
    if pool.flags & flags.FOLDED_WEIGHTS:
        raise NotCoveredError(
            "An interval needs single samples, but to save memory this metric has summed the "
            "weights of those with equal scores. Pass groups to update, with an id for each "
            "independent sample, which keeps them apart. Or call a function on all samples."
        )


def noun(pool: Pool) -> str:
    return "groups" if pool.grouped else "samples"


def warn_if_few(groups: Tensor, pool: Pool) -> None:
    """A few of the ids usually show that there are enough."""
    if any(len(ids.unique()) >= FEW_GROUPS for ids in (groups[:: len(groups) // 256 + 1], groups)):
        return
    if pool.undefined != "quiet":
        warn(
            f"There are only {len(groups.unique())} groups, so the interval is very wide. It takes "
            "each group for one independent unit, such as a patient. For the AUROC within each "
            "subgroup, such as a sex or a site, give the same groups to GroupedAUROC(average=None) "
            "and call its confidence_interval()."
        )


def on_host(pool: Pool) -> Samples:
    """A gathered pool's samples in one chunk, with a row for each."""
    return as_one([_unfolded(chunk.to(CPU)) for chunk in pool.state.chunks or [pool.samples()]])


def _unfolded(chunk: Samples) -> Samples:
    if not chunk.weighted or chunk.weights.is_floating_point():
        return chunk
    return Samples.of(*(field.repeat_interleave(chunk.weights) for field in chunk[:2]))
