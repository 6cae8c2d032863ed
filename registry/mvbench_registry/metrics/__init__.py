"""The metrics' registrations. The first default one is the headline."""

import math

from mvbench import MetricEntry

METRICS = [
    MetricEntry(
        "acc",
        "Accuracy under the best one-to-one matching of clusters to classes",
        f"{__name__}.agreement:accuracy",
        default=True,
        share=True,
        bounds=(0, 1),
        at_most="purity",
    ),
    MetricEntry(
        "nmi",
        "Mutual information over the arithmetic mean of the two entropies",
        f"{__name__}.agreement:nmi",
        default=True,
        share=True,
        bounds=(0, 1),
    ),
    MetricEntry(
        "purity",
        "Share of samples in their cluster's largest class",
        f"{__name__}.agreement:purity",
        default=True,
        share=True,
        bounds=(0, 1),
    ),
    MetricEntry(
        "ari",
        "The Rand index, adjusted so that chance scores 0",
        f"{__name__}.agreement:ari",
        default=True,
        share=True,
        chance=0,
        bounds=(-0.5, 1),
    ),
    MetricEntry(
        "ami",
        "Normalised mutual information, adjusted so that chance scores 0",
        f"{__name__}.agreement:ami",
        share=True,
        chance=0,
    ),
    MetricEntry(
        "f-score",
        "Harmonic mean of precision and recall, over pairs of samples",
        f"{__name__}.agreement:f_score",
        share=True,
        bounds=(0, 1),
    ),
    MetricEntry(
        "precision",
        "Share of the pairs in one cluster that are of one class",
        f"{__name__}.agreement:precision",
        share=True,
        bounds=(0, 1),
    ),
    MetricEntry(
        "recall",
        "Share of the pairs of one class that are in one cluster",
        f"{__name__}.agreement:recall",
        share=True,
        bounds=(0, 1),
    ),
    MetricEntry(
        "silhouette",
        "How much nearer samples lie to their own cluster than to the next; needs no labels",
        f"{__name__}.geometry:silhouette",
        needs_labels=False,
        default=True,
        share=False,
        chance=0,
        bounds=(-1, 1),
    ),
    MetricEntry(
        "davies-bouldin",
        "Spread of clusters over their separation; lower is better; needs no labels",
        f"{__name__}.geometry:davies_bouldin",
        needs_labels=False,
        higher_is_better=False,
        share=False,
        bounds=(0, math.inf),
    ),
]
