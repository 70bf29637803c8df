"""Arrays (channel, *spatial) in which only the `valid` pixels hold data.

On a CPU these are several times as fast as `torch.where` and indexing by a mask.
"""

from torch import Tensor


def is_whole(valid: Tensor) -> bool:
    """Whether masking can be skipped. A GPU is not asked: the host would wait for its answer."""
    return valid.is_cpu and bool(valid.numpy().all())


def zeroed(x: Tensor, valid: Tensor) -> Tensor:
    """`x` with 0 where there is no data. It may be `x` itself."""
    return x if is_whole(valid) else x.nan_to_num(0, 0, 0).mul_(valid)


def pixels(x: Tensor, valid: Tensor) -> Tensor:
    """The valid pixels of `x`, as (channel, pixel). It may be a view of `x`."""
    if is_whole(valid):
        return x.flatten(1)
    return x.flatten(1).gather(1, valid.flatten().nonzero().T.expand(len(x), -1))
