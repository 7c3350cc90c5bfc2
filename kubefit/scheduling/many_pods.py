"""The pods of a node that has too many to copy them all whenever one comes or goes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from kubefit.scheduling.objects.pod import Pod

_MOST_IN_A_TUPLE = 256


class ManyPods(Sequence[Pod]):
    """An immutable sequence of pods. It is kept in parts, which it shares with the sequences that are made from it."""

    def __init__(self, *parts: tuple[Pod, ...]) -> None:
        self.parts = parts

    def __iter__(self) -> Iterator[Pod]:
        return chain.from_iterable(self.parts)

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def __getitem__(self, index: Any) -> Any:
        return self._whole[index]

    def __add__(self, more: tuple[Pod, ...]) -> tuple[Pod, ...]:
        return self._whole + more

    @cached_property
    def _whole(self) -> tuple[Pod, ...]:
        return tuple(self)


def with_pods(pods: Sequence[Pod], more: Sequence[Pod]) -> Sequence[Pod]:
    """Return a node's pods with more at the end. They are a tuple, unless there are many."""
    if type(pods) is tuple and len(pods) + len(more) <= _MOST_IN_A_TUPLE:
        return pods + tuple(more)
    *earlier, last = _parts_of(pods)
    rest = (*last, *more)
    return ManyPods(*earlier, *(rest[at : at + _MOST_IN_A_TUPLE] for at in range(0, len(rest), _MOST_IN_A_TUPLE)))


def without_pod(pods: Sequence[Pod], pod: Pod) -> Sequence[Pod]:
    """Return a node's pods without this one, which must be among them."""
    if type(pods) is tuple:
        index = pods.index(pod)
        return pods[:index] + pods[index + 1 :]
    parts = list(_parts_of(pods))
    at = next(at for at, part in enumerate(parts) if pod in part)
    parts[at] = tuple(without_pod(parts[at], pod))
    return ManyPods(*filter(None, parts)) or ()


def _parts_of(pods: Sequence[Pod]) -> tuple[tuple[Pod, ...], ...]:
    return pods.parts if isinstance(pods, ManyPods) else (tuple(pods),)
