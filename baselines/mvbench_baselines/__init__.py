"""The baselines, one module each. This module only registers them."""

from dataclasses import replace
from typing import Any

from mvbench import MethodEntry, hookimpl

_NORMALISED_CUT = "Shi, Malik, Normalized cuts and image segmentation, IEEE TPAMI 2000"
_TROSTEN = (
    "Trosten, Løkse, Jenssen, Kampffmeyer, Reconsidering representation alignment for multi-view "
    "clustering, CVPR 2021"
)


def _entry(name: str, target: str, summary: str, citation: str, **flags: Any) -> MethodEntry:
    return MethodEntry(name, summary, f"{__name__}.{target}", citation=citation, **flags)


_METHODS = [
    _entry(
        "graph",
        "graph:FusedGraph",
        "Spectral clustering of the summed neighbour graphs of the views",
        _NORMALISED_CUT,
        default=True,
    ),
    _entry(
        "cca",
        "cca:MultisetCCA",
        "Regularised multi-set CCA, then k-means",
        "A plain baseline, with no paper of its own",
    ),
    _entry(
        "kmeans",
        "kmeans:ConcatKMeans",
        "Mean fill, then k-means on the concatenated views",
        "Lloyd, Least squares quantization in PCM, IEEE Trans. Inf. Theory 1982",
    ),
    _entry(
        "bsv",
        "bsv:BSV",
        "Best single view: mean fill, k-means on each view, the most accurate one (oracle)",
        "Zhao, Liu, Fu, Incomplete multi-modal visual data grouping, IJCAI 2016",
        oracle=True,
    ),
    _entry(
        "pvc",
        "pvc:PVC",
        "Non-negative factorisation with codes shared between views",
        "Li, Jiang, Zhou, Partial multi-view clustering, AAAI 2014",
    ),
    _entry(
        "ueaf",
        "ueaf:UEAF",
        "Infers absent views while aligning the views in one embedding",
        "Wen et al., Unified embedding alignment with missing views inferring for incomplete "
        "multi-view clustering, AAAI 2019",
    ),
    _entry(
        "cdimc-net",
        "cdimc_net:CDIMCNet",
        "Graph-regularised autoencoders with self-paced k-means",
        "Wen et al., CDIMC-net: cognitive deep incomplete multi-view clustering network, "
        "IJCAI 2020",
    ),
    _entry(
        "completer",
        "completer:Completer",
        "Contrastive autoencoders that predict the codes of absent views",
        "Lin et al., COMPLETER: incomplete multi-view clustering via contrastive prediction, "
        "CVPR 2021",
    ),
    _entry(
        "mkkm-ik",
        "mkkm_ik:MKKMIK",
        "Multiple kernel k-means that imputes its kernels",
        "Liu et al., Multiple kernel k-means with incomplete kernels, IEEE TPAMI 2020",
    ),
    _entry(
        "ee-r-imvc",
        "ee_r_imvc:EERIMVC",
        "Late fusion of imputed base partitions, regularised by a prior one",
        "Liu et al., Efficient and effective regularized incomplete multi-view clustering, "
        "IEEE TPAMI 2021",
    ),
    _entry(
        "os-lf-imvc",
        "os_lf_imvc:OSLFIMVC",
        "Late fusion of imputed base partitions, straight to labels",
        "Zhang et al., One-stage incomplete multi-view clustering via late fusion, "
        "ACM Multimedia 2021",
    ),
    _entry(
        "spectral",
        "spectral:ConcatSpectral",
        "Normalised cut of the concatenated views",
        _NORMALISED_CUT,
    ),
    _entry(
        "rmvc",
        "rmvc:RMVC",
        "The blend of candidate partitions with the best worst-case gain over single views",
        "Tao et al., Reliable multi-view clustering, AAAI 2018",
    ),
    _entry(
        "localized-simplemkkm",
        "localized_simplemkkm:LocalizedSimpleMKKM",
        "Min-max multiple kernel k-means within neighbourhoods",
        "Liu et al., Localized simple multiple kernel k-means, ICCV 2021",
    ),
    _entry(
        "op-lfmvc",
        "op_lfmvc:OPLFMVC",
        "Late fusion of base partitions, straight to labels",
        "Liu et al., One pass late fusion multi-view clustering, ICML 2021",
    ),
    _entry(
        "mvc-lfa",
        "mvc_lfa:MVCLFA",
        "Late fusion by aligning base partitions with a consensus",
        "Wang et al., Multi-view clustering via late fusion alignment maximization, IJCAI 2019",
    ),
    _entry(
        "bmvc",
        "bmvc:BMVC",
        "Binary codes shared between views, clustered by Hamming distance",
        "Zhang et al., Binary multi-view clustering, IEEE TPAMI 2019",
    ),
    _entry(
        "comic",
        "comic:COMIC",
        "Connection graphs that agree across views; finds its own number of clusters",
        "Peng et al., COMIC: multi-view clustering without parameter selection, ICML 2019",
    ),
    _entry("simvc", "simvc:SiMVC", "Weighted fusion of encoders under a divergence loss", _TROSTEN),
    _entry("comvc", "comvc:CoMVC", "SiMVC with contrastive alignment of the views", _TROSTEN),
    _entry(
        "eamc",
        "eamc:EAMC",
        "Adversarial alignment and attention fusion under a divergence loss",
        "Zhou, Shen, End-to-end adversarial-attention network for multi-modal clustering, "
        "CVPR 2020",
    ),
    _entry(
        "sklearn",
        "sklearn_wrapper:SklearnClusterer",
        "Mean fill, then the scikit-learn clusterer named by `estimator` on the concatenated views",
        "scikit-learn, https://scikit-learn.org",
    ),
    _entry(
        "imml",
        "imml_wrapper:IMMLClusterer",
        "The iMML clusterer named by `estimator` (needs the `imml` extra)",
        "iMML, https://imml.readthedocs.io",
    ),
    _entry(
        "command",
        "command:Command",
        "The program named by `command`, in any environment or language, on a file of the views",
        "A wrapper; cite the method that it runs",
    ),
]

# What each of these papers, or its code, chooses by the true labels, and how to ask for it.
_GRID = {"grid": True}
_ORACLES = {
    "ueaf": ("setting of its demo", _GRID),
    "cdimc-net": ("round", {}),
    "ee-r-imvc": ("lambda of its grid", _GRID),
    "os-lf-imvc": ("lambda of its grid", _GRID),
    "localized-simplemkkm": ("tau of its grid", _GRID),
    "mvc-lfa": ("lambda of its grid", _GRID),
}


def _oracle(entry: MethodEntry) -> MethodEntry:
    choice, params = _ORACLES[entry.name]
    summary = f"{entry.name} with the most accurate {choice} (oracle)"
    return replace(entry, name=f"{entry.name}-oracle", summary=summary, params=params, oracle=True)


@hookimpl
def mvbench_methods() -> list[MethodEntry]:
    return [*_METHODS, *(_oracle(entry) for entry in _METHODS if entry.name in _ORACLES)]
