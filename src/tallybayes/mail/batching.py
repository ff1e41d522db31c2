"""Grouping messages by size, so that memory stays bounded and each call has enough to do."""

from collections.abc import Callable, Iterable, Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Item = TypeVar("Item")


def batches(
    items: "Iterable[Item]", size_of: "Callable[[Item], int]", size: int
) -> "Iterator[list[Item]]":
    """Give lists of about `size` bytes. Even an empty item takes up some room.

    >>> [len(batch) for batch in batches([b"x" * 900] * 5, len, 2000)]
    [2, 2, 1]
    """
    batch, room = [], size
    for item in items:
        batch.append(item)
        room -= size_of(item) + 100
        if room <= 0:
            yield batch
            batch, room = [], size
    if batch:
        yield batch
