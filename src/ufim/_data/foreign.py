"""Recognise the objects of optional libraries without importing them."""

from __future__ import annotations

import sys
from typing import Any


def is_instance(data: Any, module: str, name: str) -> bool:
    """Test for an optional library's class; if it was never imported, nothing is one."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
