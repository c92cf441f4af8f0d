"""Where a search runs: in this process, on an executor, or over partitions."""
