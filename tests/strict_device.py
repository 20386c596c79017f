"""A second torch device in pure Python, which holds our accelerator path to a GPU's rules.

Its tensors wrap CPU tensors. Like CUDA, it refuses to mix with the CPU, has no `.numpy()`, and sums
floats in an order of its own. It also counts what costs a GPU time: launches, host waits, and the
bytes that operators move. The bytes are a model.
"""

import contextlib
from collections import Counter

import torch
import torch.distributed as dist
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

from roc_metric._backend import arrays

AVAILABLE = hasattr(backend_registration, "_setup_privateuseone_for_python_backend")
CPU, aten = torch.device("cpu"), torch.ops.aten

# Operators whose result the host needs, or whose output's size depends on values.
WAITING = {
    *("_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_consecutive"),
}
FREE = {"empty", "empty_strided", "empty_like", "new_empty", "new_empty_strided", "_unsafe_view"}
NOT_ON_MPS = {"take", "segment_reduce", "frexp", "cummax"}  # in some release that we support
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}

LOOKUPS = {"index", "index_select", "take", "gather", "searchsorted"}

events = []  # of (kind, operator, how many), while `counting`
collectives = []  # by name, after `serve_only_this_device`
settings = {"counting": False, "float64": True}


class Strict(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        if host.dtype == torch.float64 and not settings["float64"]:
            raise TypeError("This device has no float64.")
        self = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=DEVICE
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            return op.decompose(*args, **(kwargs or {}))  # Inference mode passes these on whole.
        return _run(op, *args, **(kwargs or {}))

    def __repr__(self):
        return f"strict({self.host})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, **_):
        raise TypeError("A tensor on an accelerator cannot be a NumPy array.")

    def __deepcopy__(self, memo):
        return self.clone()

    def __reduce_ex__(self, protocol):
        return _upload, (self.cpu(),)


def _upload(host):
    return host.to(DEVICE)


def _record(kind, name, amount=1):
    if settings["counting"]:
        events.append((kind, name, amount))


def _check_copy(name, args, kwargs):
    """Record a copy, and say whether it goes to the host."""
    source = args[name == "copy_"]
    down = kwargs.get("device") == CPU or (name == "copy_" and not isinstance(args[0], Strict))
    up = not isinstance(source, Strict)
    blocking = not (kwargs.get("non_blocking") or args[2:] == (True,))
    if source.numel():
        _record("wait" if down or (up and blocking) else "launch", name)
    return down


def _check_operator(op, name, args, kwargs, tensors):
    if name in NOT_ON_MPS and not settings["float64"]:
        raise NotImplementedError(f"{op} is not implemented for this device.")
    strangers = [tensor for tensor in tensors if not isinstance(tensor, Strict)]
    if name in INDEXING and isinstance(args[0], Strict):  # Indices from the host are uploaded.
        for index in args[1]:
            if index is not None and (index.is_cpu or index.dtype == torch.bool):
                _record("wait", name)
        strangers = [t for t in strangers if all(t is not index for index in args[1])]
    takes_scalars = torch.Tag.pointwise in op.tags or name in {*INDEXING, "fill_"}
    written = kwargs.get("out", args[0] if name.endswith("_") else None)
    if any(t.ndim or not takes_scalars or t is written for t in strangers):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {op}")
    sized = name != "repeat_interleave" or kwargs.get("output_size") is not None
    if name in WAITING or not sized:
        _record("wait", name)
    elif not (op.is_view or name in FREE or name == "detach_"):
        _record("launch", name)


def _bytes_of(tensors):
    """A broadcast tensor is no larger than its memory."""
    return sum(min(t.numel() * t.itemsize, t.untyped_storage().nbytes()) for t in tensors)


def _bytes_moved(name, inputs, outputs):
    """Most operators read each input once, and write each output once."""
    moved = _bytes_of(inputs) + _bytes_of(outputs)
    if name in ("sort", "_unique2"):
        # A radix sort reads and writes all rows for each byte of a key. An index adds 8 to a row.
        keys, with_indices = inputs[0], outputs[1].numel() > 0
        return moved + keys.itemsize * 2 * (keys.itemsize + 8 * with_indices) * keys.numel()
    if name in LOOKUPS:  # They read only as much of the table as they write.
        table, queries = inputs[0], inputs[-1]
        moved += _bytes_of(outputs) - _bytes_of([table])
        if name == "searchsorted" and queries.ndim and (queries.diff() < 0).any():
            # Out of order, each halving above the 64 KiB that stay cached fetches 32 bytes.
            moved += 32 * queries.numel() * (table.shape[-1] * table.itemsize >> 16).bit_length()
    return moved


def _scan_in_parallel(values, dim):
    """A float cumsum that associates as a tree does, and so need not be monotone."""
    sums, step = values.movedim(dim, 0).clone(), 1
    while sums.ndim and step < len(sums):
        sums[step:] = sums[step:] + sums[:-step]
        step *= 2
    return sums.movedim(0, dim)


def _run(op, *args, **kwargs):
    name = op.overloadpacket.__name__
    tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
    to_host = name in ("copy_", "_to_copy") and _check_copy(name, args, kwargs)
    if name not in ("copy_", "_to_copy"):
        _check_operator(op, name, args, kwargs, tensors)
    if "device" in kwargs:
        kwargs["device"] = CPU
    args, kwargs = tree_map(lambda t: getattr(t, "host", t), (args, kwargs))
    addends = args[0].clone() if name.rstrip("_") == "cumsum" else None
    result = op(*args, **kwargs)
    if addends is not None and result.is_floating_point():
        result.copy_(_scan_in_parallel(addends.to(result.dtype), args[1]))
    if settings["counting"] and not (op.is_view or name in FREE):
        inputs, outputs = (
            [t for t in tree_leaves(tree) if isinstance(t, torch.Tensor)] for tree in (args, result)
        )
        overwritten = name in ("copy_", "fill_", "zero_")
        _record("bytes", name, _bytes_moved(name, inputs[overwritten:], outputs))
    given = {id(getattr(t, "host", t)): t for t in tensors}

    def wrap(tensor):
        if not isinstance(tensor, torch.Tensor):
            return tensor
        if op._schema.is_mutable and id(tensor) in given:
            return given[id(tensor)]
        with torch.inference_mode(tensor.is_inference()):
            return tensor if to_host else Strict(tensor)

    return tree_map(wrap, result)


@contextlib.contextmanager
def counting():
    """Gives a counter, which holds the block's "launch", "wait" and "bytes" once it has ended."""
    counts = Counter()
    events.clear()
    settings["counting"] = True
    try:
        yield counts
    finally:
        settings["counting"] = False
    for kind, _, amount in events:
        counts[kind] += amount


def serve_only_this_device():
    """From now on, this process's groups refuse CPU tensors, as NCCL does. Gives the device."""

    def on_hosts(collective):
        def call(*args, **kwargs):
            tensors = [t for t in tree_leaves(args) if isinstance(t, torch.Tensor)]
            if not all(isinstance(tensor, Strict) for tensor in tensors):
                raise RuntimeError("No backend type associated with device type cpu")
            collectives.append(collective.__name__)
            return collective(*tree_map(lambda t: getattr(t, "host", t), args), **kwargs)

        return call

    dist.all_gather, dist.all_to_all_single = map(
        on_hosts, (dist.all_gather, dist.all_to_all_single)
    )
    dist.get_backend_config = lambda group: "strict:strict"
    return DEVICE


DEVICE = None
if AVAILABLE:
    backend_registration._setup_privateuseone_for_python_backend("strict")
    DEVICE = torch.device("strict", 0)
    arrays.KNOWN += ("strict",)
    torch.strict.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    torch.serialization.add_safe_globals([_upload])

    # Factories have no tensor to dispatch on, and torch.tensor copies with Python dispatch off.
    _kernels = torch.library.Library("aten", "IMPL")
    _ranges = aten.arange.default, aten.arange.start, aten.arange.start_step
    for _op in (aten.empty.memory_format, aten.empty_strided.default, *_ranges):
        _kernels.impl(_op, lambda *a, _op=_op, **k: _run(_op, *a, **k), "PrivateUse1")
    _kernels.impl(
        "_copy_from",
        lambda src, dst, nb=False: _run(aten.copy_.default, dst, src, nb),
        "PrivateUse1",
    )
    _autocast = torch.library.Library("_", "IMPL")  # Autocast is accepted, and casts nothing.
    _autocast.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
