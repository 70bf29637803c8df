"""A simulated GPU, so that the code which runs only off the CPU is tested everywhere.

Its tensors compute on the CPU but claim another device. As on CUDA, they do not mix with the
host's tensors and have no NumPy view. It counts what would make the host wait. It says nothing
of speed, nor of CUDA's own kernels.

    def test_it(gpu):  # once on this device, and once on a real GPU if there is one
        assert close(f(x.to(gpu)).cpu(), f(x))

    with Simulated() as device:
        f(x.to(DEVICE))
    assert device.waits.total() < 5
"""

import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("lazy", 0)  # a type that every build of PyTorch knows, and none uses unasked

aten = torch.ops.aten
_ITEMS = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_WAITING = {  # their result, or its shape or status, has to reach the host
    *(aten._local_scalar_dense, aten.equal, aten.is_nonzero, aten.nonzero, aten.masked_select),
    *(aten.bincount, aten._unique2, aten.unique_dim, aten.unique_consecutive),
    *(aten._linalg_svd, aten._linalg_eigh, aten._linalg_check_errors),
}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        remote = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _compute(function, args, kwargs or {}, lambda: None)

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"Remote({self.held})"


def _is_remote(device):
    return device is not None and torch.device(device).type == DEVICE.type


def _compute(function, args, kwargs, wait):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    remote = any(isinstance(each, Remote) for each in tensors)
    if not (remote or _is_remote(kwargs.get("device"))):
        return function(*args, **kwargs)
    name, stays = function.overloadpacket, True
    local = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
    if kwargs.get("device") is not None:
        stays, kwargs = _is_remote(kwargs["device"]), {**kwargs, "device": torch.device("cpu")}
    if name is aten._to_copy:
        waits = stays != remote and not (stays and kwargs.get("non_blocking"))
    elif name is aten.copy_:
        waits = bool(local) or not isinstance(args[0], Remote)
    elif name in _INDEXING and isinstance(args[0], Remote):
        waits = bool(local) or any(
            each is not None and each.dtype == torch.bool for each in args[1]
        )
    elif local and remote:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {function}")
    else:
        waits = name in _WAITING
    if waits:
        wait()
    held, held_kwargs = tree_map_only(Remote, lambda each: each.held, (args, kwargs))
    result = function(*held, **held_kwargs)
    result = tree_map_only(torch.Tensor, torch.Tensor.resolve_conj, result)
    if not stays:
        return result
    if name is aten.copy_ or (result is None and function._schema.is_mutable):
        return None if result is None else args[0]
    result = tree_map_only(torch.Tensor, Remote, result)
    return return_and_correct_aliasing(function, args, kwargs, result)


class _FromLists(TorchFunctionMode):
    """PyTorch fills tensors from Python's values below the reach of a dispatch mode."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and isinstance(args[0], Remote):
            kwargs = {"dtype": args[0].dtype, "device": DEVICE, **kwargs}
            function, args = torch.tensor, args[1:]
        if function in (torch.tensor, torch.as_tensor) and _is_remote(kwargs.get("device")):
            return function(*args, **{**kwargs, "device": None}).to(DEVICE)
        if function in _ITEMS and isinstance(args[0], Remote):
            x, index, *values = args
            index = index if isinstance(index, tuple) else (index,)
            index = tuple(torch.tensor(each) if isinstance(each, list) else each for each in index)
            values = [each if torch.is_tensor(each) else x.new_full((), each) for each in values]
            args = (x, index, *values)
        return function(*args, **kwargs)


class Simulated(TorchDispatchMode):
    """While it is entered, DEVICE works. `waits` counts synchronisations by the line at fault.

    `operations` counts what a GPU would launch as kernels.
    """

    def __init__(self):
        super().__init__()
        self.waits, self.operations = Counter(), 0
        self._patches = ExitStack()

    def __enter__(self):
        begin = torch.autocast.__init__

        def autocast(context, device_type, *args, **kwargs):
            begin(context, "cpu" if _is_remote(device_type) else device_type, *args, **kwargs)

        self._patches.enter_context(mock.patch.object(torch.autocast, "__init__", autocast))
        self._patches.enter_context(_FromLists())
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._patches.close()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.operations += bool(types) and not function.is_view
        return _compute(function, args, kwargs or {}, self._wait)

    def _wait(self):
        for frame, line in traceback.walk_stack(None):
            if frame.f_globals["__name__"].startswith(("pdseg.", "tests.core", "__main__")):
                self.waits[f"{Path(frame.f_code.co_filename).name}:{line}"] += 1
                return
