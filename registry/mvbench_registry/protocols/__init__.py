"""The protocols' registrations."""

from mvbench import ProtocolEntry

PROTOCOLS = [
    ProtocolEntry(
        "samples",
        "The rate is the share of samples that keep only a random subset of their views",
        f"{__name__}.masks:samples",
        default=True,
    ),
    ProtocolEntry("none", "Hides nothing", f"{__name__}.masks:unchanged", rate=None),
]
