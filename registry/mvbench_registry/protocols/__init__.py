"""The protocols' registrations."""

from mvbench import ProtocolEntry

MISSING = "missing rate"

PROTOCOLS = [
    ProtocolEntry(
        "samples",
        "The rate is the share of samples that keep only a random subset of their views",
        f"{__name__}.masks:samples",
        rate_name=MISSING,
        default=True,
    ),
    ProtocolEntry(
        "one-view",
        "The rate is the share of samples that keep exactly one view",
        f"{__name__}.masks:one_view",
        rate_name=MISSING,
    ),
    ProtocolEntry(
        "per-view",
        "The rate is the share of samples that each view loses",
        f"{__name__}.masks:per_view",
        rate_name=MISSING,
    ),
    ProtocolEntry(
        "cells",
        "The rate is the share of all sample-view cells that is hidden",
        f"{__name__}.masks:cells",
        rate_name=MISSING,
    ),
    ProtocolEntry(
        "by-class",
        "As samples, but some classes lose views more often than others",
        f"{__name__}.biased:by_class",
        rate_name=MISSING,
    ),
    ProtocolEntry(
        "by-value",
        "The rate is the share of samples that lose a view, likelier one with low values",
        f"{__name__}.biased:by_value",
        rate_name=MISSING,
    ),
    ProtocolEntry(
        "folds",
        "Takes each repeat's mask from a published file; set folds.path",
        f"{__name__}.folds:folds",
        rate=None,
    ),
    ProtocolEntry(
        "natural",
        "Keeps the absent views that the data came with",
        f"{__name__}.masks:unchanged",
        rate=None,
    ),
    ProtocolEntry("none", "Hides nothing", f"{__name__}.masks:unchanged", rate=None),
    ProtocolEntry(
        "noise-view", "Adds a view of pure noise", f"{__name__}.stress:noise_view", rate=None
    ),
    ProtocolEntry(
        "noisy",
        "The rate is the share of one view's variance that becomes noise",
        f"{__name__}.stress:noisy",
        rate_name="share of noise",
    ),
    ProtocolEntry(
        "misalign",
        "The rate is the share of one view's rows that move to other samples",
        f"{__name__}.stress:misalign",
        rate_name="misaligned share",
    ),
]
