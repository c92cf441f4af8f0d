from typing import Self, final

def starts_as_comment(line: bytes) -> bool: ...

@final
class RowScanner:
    n_rows: int
    open_quote_line: int
    marked_line: int
    bare_rows: list[int]
    def __new__(
        cls, separator: bytes, header: bytes, width: int, comments: bool | None
    ) -> Self: ...
    def scan(self, block: memoryview) -> None: ...
    def line_of(self, row: int) -> int: ...
