import numpy as np

SIDE: int

def transpose(rows: np.ndarray, columns: np.ndarray) -> bool: ...
