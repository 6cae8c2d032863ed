"""The other published files that the field commonly uses."""

from mvbench_registry.datasets.sources import UNTESTED, File, FileDataset, github, numbered

BBC_CREDIT = "University College Dublin, mlg.ucd.ie/datasets/segment.html"
CALTECH_CREDIT = (
    "Fei-Fei, Fergus and Perona, CVPR Workshop 2004; features by Li, Nie, Huang and Huang, "
    "AAAI 2015"
)

FIELD = [
    FileDataset(
        "scene-15",
        "scenes",
        File(
            "scene15/Scene-15.mat",
            github(
                "XLearning-SCU/2021-CVPR-Completer",
                "ad37110046234341dab63b0ed0c862680a69e27a",
                "data/Scene-15.mat",
            ),
            "sha256:ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f",
        ),
        n_samples=4485,
        n_classes=15,
        views=numbered(20, 59, 40),
        credit="Lazebnik, Schmid and Ponce, CVPR 2006",
    ),
    FileDataset(
        "landuse-21",
        "land-use images",
        File(
            "landuse21/LandUse-21.mat",
            github(
                "XLearning-SCU/2021-CVPR-Completer",
                "ad37110046234341dab63b0ed0c862680a69e27a",
                "data/LandUse-21.mat",
            ),
            "sha256:6441fc42e84a83729e5a6436f4c1544dcc3fe115558458495b165677a732b67f",
        ),
        n_samples=2100,
        n_classes=21,
        views=numbered(20, 59, 40),
        credit="Yang and Newsam, ACM SIGSPATIAL 2010; features distributed with COMPLETER",
    ),
    FileDataset(
        "100leaves",
        "leaves",
        File(
            "100leaves/100leaves.mat",
            github(
                "cswanghao/gbs", "7447079c82efb1f5a50acc8a647c7136d840d3bb", "Dataset/100leaves.mat"
            ),
            "sha256:75dcd8873c074d4a61b05cb495c072712628fdc51f58db06512bc5bcf7831ef7",
        ),
        n_samples=1600,
        n_classes=100,
        views=numbered(64, 64, 64),
        credit="One-hundred plant species leaves, UCI Machine Learning Repository",
    ),
    FileDataset(
        "msrc-v1",
        "object images",
        File(
            "msrc_v1/MSRCv1.mat",
            github(
                "chenjie20/CVCL", "e38a3e72f6553760645b3b141f58c9da55a110d1", "datasets/MSRCv1.mat"
            ),
            "sha256:407942253a69a5459c93fd017b936df65317fdc9422e3deb27fea70c4c1358ad",
        ),
        n_samples=210,
        n_classes=7,
        views=numbered(24, 576, 512, 256, 254),
        credit="Microsoft Research, Cambridge",
    ),
    FileDataset(
        "cub",
        "described birds",
        File(
            "cub/cub_googlenet_doc2vec_c10.mat",
            github(
                "UeharaSetsuYu/Multi-view-Datasets",
                "03e5a826bd0659e1e5dab71864c81b589fe12f05",
                "cub_googlenet_doc2vec_c10.mat",
            ),
            "sha256:3ab7dc9917c520e6931fa3338cb9c6e8b2f6a4050ca8a25c97360e87d7bbfc3a",
        ),
        n_samples=600,
        n_classes=10,
        views={"googlenet": 1024, "doc2vec": 300},
        credit="Wah, Branson, Welinder, Perona and Belongie, Caltech-UCSD Birds-200-2011; "
        "features from UeharaSetsuYu/Multi-view-Datasets",
    ),
    FileDataset(
        "caltech101-7",
        "object images",
        File(
            "caltech101/Caltech101-7.mat",
            github(
                "ChuanbinZhang/Multi-view-datasets",
                "03ead31e6538322e4e0701c3c28a01595c1a015d",
                "Caltech101-7.mat",
            ),
            "git-blob:da7cdc344aef2d4e36e8fcfa5a7dd477c6642ab1",
        ),
        n_samples=1474,
        n_classes=7,
        views={"gabor": 48, "wm": 40, "centrist": 254, "hog": 1984, "gist": 512, "lbp": 928},
        credit=CALTECH_CREDIT,
        caveat=UNTESTED,
    ),
    FileDataset(
        "caltech101-20",
        "object images",
        File(
            "caltech101/Caltech101-20.mat",
            github(
                "XLearning-SCU/2021-CVPR-Completer",
                "ad37110046234341dab63b0ed0c862680a69e27a",
                "data/Caltech101-20.mat",
            ),
            "git-blob:f61831f54343b90b1adc8da218a98ee855fe8974",
        ),
        n_samples=2386,
        n_classes=20,
        views={"gabor": 48, "wm": 40, "centrist": 254, "hog": 1984, "gist": 512, "lbp": 928},
        credit=CALTECH_CREDIT,
        caveat=UNTESTED,
    ),
    FileDataset(
        "bbcsport",
        "sports articles",
        File(
            "bbcsport/BBCSport.mat",
            github(
                "cswanghao/gbs", "7447079c82efb1f5a50acc8a647c7136d840d3bb", "Dataset/BBCSport.mat"
            ),
            "sha256:73d5afadcc4d32f35ce85174af900a9ddb227e383ee163a192b4ee9f6c3d74fe",
        ),
        n_samples=544,
        n_classes=5,
        views=numbered(3183, 3203),
        credit=BBC_CREDIT,
    ),
    FileDataset(
        "bbc",
        "news articles",
        File(
            "bbc4view/BBC4view.mat",
            github(
                "ChuanbinZhang/Multi-view-datasets",
                "03ead31e6538322e4e0701c3c28a01595c1a015d",
                "BBC4view.mat",
            ),
            "sha256:b319f3887f068064c8608753fcc9e49b8d437b025266f52f47b1b39c44f01500",
        ),
        n_samples=685,
        n_classes=5,
        views=numbered(4659, 4633, 4665, 4684),
        credit=BBC_CREDIT,
    ),
    FileDataset(
        "ngs",
        "newsgroup posts",
        File(
            "ngs/NGs.mat",
            github("cswanghao/gbs", "7447079c82efb1f5a50acc8a647c7136d840d3bb", "Dataset/NGs.mat"),
            "sha256:9af539d5d9608bebe7d7ed97290571464f7dc51e7ab6a2c8d35d7eb13c3f7f0d",
        ),
        n_samples=500,
        n_classes=5,
        views=numbered(2000, 2000, 2000),
        credit="Grimal, lig-membres.imag.fr/grimal/data.html",
    ),
    FileDataset(
        "reuters",
        "news articles",
        File(
            "reuters/Reuters_1200.mat",
            github(
                "youweiliang/Multi-view_Graph_Learning",
                "0920aa38676fd7b6953a6de1632d8e508bb3bbcd",
                "data/Reuters.mat",
            ),
            "sha256:af6c83c63dd2428ee1d0b32183aa0f660d17e941eded390da3ad83a7af75439c",
        ),
        n_samples=1200,
        n_classes=6,
        views=numbered(2000, 2000, 2000, 2000, 2000),
        credit="Reuters RCV1/RCV2 Multilingual, sampled by Grimal, 2012",
    ),
    FileDataset(
        "3sources",
        "news stories",
        File(
            "3sources/Data_3Sources.mat",
            github(
                "zskong/Multi-view-data",
                "7e06a445cc6867cf1c6574b0d49e461eceac404a",
                "Algorithm/large-scale/8.APMC(19AAAI)/AAAI2019_APMC-master/JunGuo_AAAI_2019_A"
                "PMC_code/Data_3Sources.mat",
            ),
            "sha256:f32dd4d3191cc4f3d4266c721d3746b81cdf0d9ec703fea4111c422fec6ecf38",
        ),
        n_samples=416,
        n_classes=6,
        views={"bbc": 3560, "guardian": 3631, "reuters": 3068},
        credit="Greene, University College Dublin, mlg.ucd.ie/datasets/3sources.html",
        n_incomplete=247,
        terms="non-commercial research only",
    ),
    FileDataset(
        "bbcsport-incomplete",
        "sports articles",
        File(
            "bbcsport_incomplete/bbcsportIncomplete.mat",
            github(
                "CLiu272/LaSA",
                "2da9bd7229fd5c00ea07e05aaaa2b606a7279dee",
                "data/bbcsportIncomplete.mat",
            ),
            "sha256:1da4a4f0b6895d273abe0e3755bac515234caba6499ca7ff3fe5aeefd2916dc9",
        ),
        n_samples=737,
        n_classes=5,
        views={"segment1": 3183, "segment2": 3203},
        credit=f"{BBC_CREDIT}; file from CLiu272/LaSA",
        n_incomplete=193,
        caveat="its 544 complete articles are bbcsport",
    ),
    FileDataset(
        "bbc-incomplete",
        "news articles",
        File(
            "bbc_incomplete/bbcIncomplete.mat",
            github(
                "CLiu272/LaSA", "2da9bd7229fd5c00ea07e05aaaa2b606a7279dee", "data/bbcIncomplete.mat"
            ),
            "sha256:bd258f29b63ecf015f6fc91a64ab364639425af3c33fb963e5e61cb3814087a4",
        ),
        n_samples=2225,
        n_classes=5,
        views={"segment1": 4659, "segment2": 4633, "segment3": 4665, "segment4": 4684},
        credit=f"{BBC_CREDIT}; file from CLiu272/LaSA",
        n_incomplete=1540,
        caveat="its 685 complete articles are bbc",
    ),
    FileDataset(
        "hdigit",
        "pairs of handwritten digits",
        File(
            "hdigit/Hdigit.mat",
            github(
                "Machinelearning20/Incomplete-MVC",
                "df8983a4bfc29785d7f5e1cb93019cc193979240",
                "data/Hdigit.mat",
            ),
            "sha256:794cc56da5452ace0908e11dfdfb499ab418f8736f711245c474c8df44a01375",
        ),
        n_samples=10000,
        n_classes=10,
        views={"mnist": 784, "usps": 256},
        credit="Digits of MNIST and USPS; file from Machinelearning20/Incomplete-MVC",
        caveat="paired by class, from the same sources as mnist-usps",
    ),
]
