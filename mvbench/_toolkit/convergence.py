"""The stopping rule that the kernel methods share."""


def settled(objective: list[float], tolerance: float) -> bool:
    """Whether the last step, the third or a later one, changed the objective by a small share."""
    if len(objective) < 3:
        return False
    return abs(objective[-1] - objective[-2]) <= tolerance * abs(objective[-1])
