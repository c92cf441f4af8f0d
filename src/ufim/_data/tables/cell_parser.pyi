from typing import Any

from numpy.typing import NDArray

MISSING_WORDS: tuple[str, ...]

def number_in(cell: str) -> float | None: ...
def is_meant_as_number(cell: str) -> bool: ...
def parse_numbers(
    offsets: NDArray[Any], content: NDArray[Any]
) -> tuple[NDArray[Any], int, bool]: ...
