"""Turn the data that callers hold in memory into checked sparse rows."""
