from numpy import ndarray

def complete_rules(
    offsets: ndarray,
    codes: ndarray,
    supports: ndarray,
    least_confidence: float,
    may_move: ndarray,
    longest: float,
    most: float,
) -> ndarray: ...
