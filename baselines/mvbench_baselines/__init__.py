"""The baselines, one module each. This module only registers them."""

from dataclasses import replace
from typing import Any

from mvbench import MethodEntry, hookimpl
from mvbench._toolkit import with_references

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
    ),
    _entry(
        "cca",
        "cca:MultisetCCA",
        "Regularised multi-set CCA, then k-means",
        "A plain baseline, built on Kettenring, Canonical analysis of several sets of variables, "
        "Biometrika 1971",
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
        "proimp",
        "proimp:ProImp",
        "Attention between samples and prototypes, which stand in for absent views",
        "Li, Li, Yang, Hu, Peng, Peng, Incomplete multi-view clustering via prototype-based "
        "imputation, IJCAI 2023",
    ),
    _entry(
        "cpspan",
        "cpspan:CPSPAN",
        "Autoencoders aligned on shared samples; a neighbour's code fills an absent one",
        "Jin, Wang, Dong, Liu, Zhu, Deep incomplete multi-view clustering with cross-view partial "
        "sample and prototype alignment, CVPR 2023",
    ),
    _entry(
        "divide",
        "divide:DIVIDE",
        "Contrastive learning within and across views, with positives from random walks",
        "Lu, Lin, Yang, Peng, Hu, Peng, Decoupled contrastive multi-view clustering with "
        "high-order random walks, AAAI 2024",
    ),
    _entry(
        "dvimc",
        "dvimc:DVIMC",
        "A variational autoencoder with a product of experts and a mixture prior",
        "Xu, Wen, Liu, Hu, Liu, Fei, Wang, Deep variational incomplete multi-view clustering: "
        "exploring shared clustering structures, AAAI 2024",
    ),
    _entry(
        "dcg",
        "dcg:DCG",
        "Contrastive autoencoders whose denoisers generate the codes of absent views",
        "Zhang et al., Incomplete multi-view clustering via diffusion contrastive generation, "
        "AAAI 2025",
    ),
    _entry(
        "freecsl",
        "freecsl:FreeCSL",
        "Swapped prediction of shared prototypes, with neither imputation nor alignment",
        "Dai et al., Imputation-free and alignment-free: incomplete multi-view clustering driven "
        "by consensus semantic learning, CVPR 2025",
    ),
    _entry(
        "imvc-cbg",
        "imvc_cbg:IMVCCBG",
        "One graph from samples to anchors, shared by all views",
        "Wang et al., Highly-efficient incomplete large-scale multi-view clustering with "
        "consensus bipartite graph, CVPR 2022",
    ),
    _entry(
        "simvc-sa",
        "simvc_sa:SIMVCSA",
        "An anchor graph for each view, aligned with a consensus",
        "Wen et al., Scalable incomplete multi-view clustering with structure alignment, "
        "ACM Multimedia 2023",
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
        wrapper=True,
    ),
    _entry(
        "imml",
        "imml_wrapper:IMMLClusterer",
        "The iMML clusterer named by `estimator` (needs the `imml` extra)",
        "iMML, https://imml.readthedocs.io",
        wrapper=True,
    ),
    _entry(
        "command",
        "command:Command",
        "The program named by `command`, in any environment or language, on a file of the views",
        "A wrapper; cite the method that it runs",
        wrapper=True,
    ),
]

# What each of these papers, or its code, chooses by the true labels, and how to ask for it.
_GRID = {"grid": True}
_ORACLES: dict[str, tuple[str, dict[str, Any]]] = {
    "ueaf": ("setting of its demo", _GRID),
    "cdimc-net": ("round", {"tol": 0}),
    "dcg": ("epoch", {"every_epoch": True, "epochs": 201, "tol": 0}),
    "imvc-cbg": ("setting of its grid", _GRID),
    "simvc-sa": ("setting of its grid", _GRID),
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
    return with_references(
        [*_METHODS, *(_oracle(entry) for entry in _METHODS if entry.name in _ORACLES)]
    )
