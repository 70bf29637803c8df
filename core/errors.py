"""The errors that pdseg raises on purpose. Their messages are one line, written for the user."""

import difflib
from collections.abc import Iterable


class PdsegError(Exception):
    """A failure with a known cause. The command line prints it and exits with `status`."""

    status = 1


class InputError(PdsegError, ValueError):
    """The user's input is wrong."""

    status = 2


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest one.

    >>> print(unknown("network", "resnt", ["hyperbolic", "resnet"]))
    unknown network 'resnt'; did you mean 'resnet'?
    """
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def one_line(text: object, most: int | None = None) -> str:
    """A library's error, or any text, as part of a message of up to `most` characters."""
    return " ".join(str(text).split())[:most]
