"""Files to a Database."""
