from typing import Any

ROWS_AT_ONCE: int

def transpose(*args: Any, **kwargs: Any) -> bool: ...
