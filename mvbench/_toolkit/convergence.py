"""The stopping rule that the kernel and anchor methods share."""


def settled(objective: list[float], tolerance: float, earliest: int = 3) -> bool:
    """Whether the last step, the `earliest` or a later one, changed it by a small share."""
    if len(objective) < earliest:
        return False
    return abs(objective[-1] - objective[-2]) <= tolerance * abs(objective[-1])
