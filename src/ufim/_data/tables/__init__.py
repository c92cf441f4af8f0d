"""Frames and other tables in memory, to transactions."""
