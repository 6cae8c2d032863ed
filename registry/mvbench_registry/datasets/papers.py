"""The published files behind the DSIMVC and DSMVC papers."""

from mvbench_registry.datasets.sources import UNTESTED, File, FileDataset, github, numbered

CCV_CREDIT = (
    "Jiang, Ye, Chang, Ellis and Loui, Consumer video understanding: a benchmark database and an "
    "evaluation of human and machine performance, ICMR 2011"
)

PAPERS = [
    FileDataset(
        "bdgp",
        "fruit fly embryos",
        File(
            "bdgp/BDGP.mat",
            github(
                "scutbioinformatics/CELT", "3a66b240d7957e7b6dfbe52ba26d0f41f55255a7", "BDGP.mat"
            ),
            "sha256:dd53d29ad7cfd3adf4caf5203f51387b97981d60cd427798acfe1f2481363e11",
        ),
        n_samples=2500,
        n_classes=5,
        views={"visual": 1750, "text": 79},
        credit="Cai, Wang, Huang and Ding, Joint stage recognition and anatomical annotation"
        " of drosophila gene expression patterns, Bioinformatics 28(12), 2012",
    ),
    FileDataset(
        "mnist-usps",
        "pairs of handwritten digits",
        File(
            "mnist_usps/MNIST_USPS.mat",
            github(
                "myliu2048/DSE-FDMC",
                "b78d8506cad427013f1bce9ee13daf5ed6e62241",
                "data/MNIST_USPS.mat",
            ),
            "sha256:0130ae9ce7d395543df841d25e84d99354dcb77993006d390d3c42d4c2e3f056",
        ),
        n_samples=5000,
        n_classes=10,
        views={"mnist": 784, "usps": 784},
        credit="Peng, Huang, Lv, Zhu and Zhou, COMIC: Multi-view clustering without "
        "parameter selection, ICML 2019",
    ),
    FileDataset(
        "ccv",
        "consumer videos",
        File(
            "ccv/3V_CCV_sorted.mat",
            github(
                "liangsishan/CMSA-multi-view-datasets",
                "49ad7ca3068b218fba978ae4095c153d2338bcdf",
                "3V_CCV_sorted.mat",
                lfs=True,
            ),
            "sha256:33c58365921b55843d3fc7e968cee071287e335b49923c478aec46f7f63674cf",
        ),
        n_samples=6773,
        n_classes=20,
        views={"stip": 5000, "sift": 5000, "mfcc": 4000},
        credit=CCV_CREDIT,
        caveat=UNTESTED,
    ),
    FileDataset(
        "ccv-20d",
        "consumer videos",
        File(
            "ccv/CCV_20d.mat",
            github(
                "UeharaSetsuYu/Multi-view-Datasets",
                "03e5a826bd0659e1e5dab71864c81b589fe12f05",
                "CCV.mat",
            ),
            "sha256:1a18848a34c5d6d6f054c24cfbda7a9936ff1ca5060e2b9cc7022a9a8c6a415a",
        ),
        n_samples=6773,
        n_classes=20,
        views=numbered(20, 20, 20),
        credit=CCV_CREDIT,
        caveat="20 features a view: not comparable with published figures on CCV",
    ),
    FileDataset(
        "caltech-5v",
        "object images",
        File(
            "caltech_5v/caltech_5m.npz",
            github(
                "Gasteinh/DSMVC", "e2de5693073d5876528133b3dd947cca923d4c5d", "data/caltech_5m.npz"
            ),
            "git-blob:347ab26323d56a8d00dfc5f484ee1b94ba71b775",
        ),
        n_samples=1400,
        n_classes=7,
        views={"wm": 40, "centrist": 254, "lbp": 928, "gist": 512, "hog": 1984},
        credit="Fei-Fei, Fergus and Perona, CVPR Workshop 2004",
        caveat=UNTESTED,
    ),
    FileDataset(
        "rgb-d",
        "described indoor scenes",
        File(
            "rgbd/rgbd.npz",
            github(
                "DanielTrosten/mvc",
                "6e50f6a7bf7338ccb02935a7e273e4e2bbf43370",
                "data/processed/rgbd.npz",
            ),
            "git-blob:658cb3165d209739217d862c9d732d37c35b34e0",
        ),
        n_samples=1449,
        n_classes=13,
        views={"resnet": 2048, "doc2vec": 300},
        credit="Kong, Lin, Bansal, Urtasun and Fidler, What are you talking about? "
        "Text-to-image coreference, CVPR 2014",
        caveat=UNTESTED,
    ),
    FileDataset(
        "voc",
        "images with text",
        File(
            "voc/voc.npz",
            github(
                "DanielTrosten/mvc",
                "6e50f6a7bf7338ccb02935a7e273e4e2bbf43370",
                "data/processed/voc.npz",
            ),
            "git-blob:7f21136078f726939e8f2e567970116a3e802bb1",
        ),
        n_samples=5649,
        n_classes=20,
        views={"gist": 512, "words": 399},
        credit="Everingham, Van Gool, Williams, Winn and Zisserman, IJCV 88(2), 2010",
        caveat=UNTESTED,
    ),
]
