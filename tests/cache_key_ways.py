"""The ways by which a method can reach code or settings."""

import os
import sqlite3
from contextlib import closing
from functools import partial

import h5py
import numpy as np


def hdf5(k, name):
    with h5py.File(name, "w") as file:
        file["k"] = k


def database(k, name):
    with closing(sqlite3.connect(name)) as connection:
        connection.execute(f"PRAGMA user_version = {k}")


def helper(k):
    return {"code/helper.py": f"K = {k}"}


def config(k):
    return {"code/config.json": str(k)}


def parts(name):
    return lambda k: {f"code/{name.format(number)}": "" for number in range(k)}


# The code in `fit`, the code above the class, and the files that give K its value.
WAYS = {
    "import": ("k = helper.K", "import helper", helper),
    "late import": ("from helper import K as k", "", helper),
    "importlib": ("k = importlib.import_module('hel' + 'per').K", "", helper),
    "__import__": ("k = __import__('hel' + 'per').K", "", helper),
    "runpy": ("k = runpy.run_path(str(HERE / 'helper.py'))['K']", "", helper),
    "exec": ("k = K", "exec((HERE / 'helper.py').read_text())", helper),
    "a module's spec": (
        "spec = importlib.util.spec_from_file_location('x', HERE / 'helper.py')\n"
        "spec.loader.exec_module(x := importlib.util.module_from_spec(spec))\nk = x.K",
        "",
        helper,
    ),
    "sys.path": (
        "sys.path.append(str(HERE.parent / 'lib'))\nfrom far import K as k",
        "",
        lambda k: {"lib/far.py": f"K = {k}"},
    ),
    "a parent package": (
        "k = pack.inner.part.k()",
        "import pack.inner.part",
        lambda k: {
            "code/pack/__init__.py": f"import os; SETTINGS = [{k}]",
            "code/pack/inner/part.py": "import sys\nk = lambda: sys.modules['pack'].SETTINGS[0]",
        },
    ),
    "a default": (
        "k = default()",
        "import helper\ndef default(k=helper.K): return k",
        helper,
    ),
    "a file beside it": ("k = json.load(open(HERE / 'config.json'))", "", config),
    "a file read on import": ("k = K", "K = (HERE / 'config.json').read_text()", config),
    "a file read once": (
        "k = read()",
        "import functools\n@functools.cache\ndef read(): return np.loadtxt(HERE / 'config.json')",
        config,
    ),
    "a file read by shared work": (
        "k = self.memory.cache(read)()",
        "def read(): return (HERE / 'config.json').read_text()",
        config,
    ),
    "a relative path": ("k = open('code/config.json').read()", "", config),
    "a change of folder": ("k = open('config.json').read()", "os.chdir(HERE)", config),
    "a file that is written back": (
        "k = (HERE / 'config.json').read_text()\n(HERE / 'config.json').write_text(k)",
        "",
        config,
    ),
    "an array": (
        "k = np.load(HERE / 'k.npy', mmap_mode='r+')[0]",
        "",
        lambda k: {"code/k.npy": lambda name: np.save(name, [k])},
    ),
    "HDF5": (
        "import h5py\nwith h5py.File(HERE / 'k.h5') as file: k = file['k'][()]",
        "",
        lambda k: {"code/k.h5": partial(hdf5, k)},
    ),
    "SQLite": (
        "k = sqlite3.connect(HERE / 'k.db').execute('PRAGMA user_version').fetchone()[0]",
        "",
        lambda k: {"code/k.db": partial(database, k)},
    ),
    "a script": (
        "k = subprocess.check_output([sys.executable, '-S', HERE / 'k.py'])",
        "",
        lambda k: {"code/k.py": f"print({k})"},
    ),
    "an optional file": (
        "k = 5 if (HERE / 'five').exists() else 2",
        "",
        lambda k: {"code/five": ""} if k == 5 else {},
    ),
    "an optional module": (
        "k = K",
        "try:\n    from local import K\nexcept ImportError:\n    K = 2",
        lambda k: {"code/local.py": "K = 5"} if k == 5 else {},
    ),
    "a pattern": (
        "k = len(list(HERE.glob('*.part')))",
        "",
        lambda k: {f"code/{number}.part": "" for number in range(k)},
    ),
    "a listing": (
        "k = len(os.listdir(HERE / 'parts'))",
        "",
        lambda k: {f"code/parts/{number}": "" for number in range(k)},
    ),
    "scandir": ("k = len(list(os.scandir(HERE / 'parts [1]')))", "", parts("parts [1]/{}")),
    "walk": ("k = sum(len(w[2]) for w in os.walk(HERE / 'parts'))", "", parts("parts/a/{0}/{0}")),
    "iterdir": ("k = len(list((HERE / 'parts').iterdir()))", "", parts("parts/.{}")),
    "root_dir": ("k = len(glob.glob('*.part', root_dir=HERE))", "", parts("{}.part")),
    "a file that goes": (
        "k = 2 if (HERE / 'two').is_file() else 5",
        "",
        lambda k: {"code/two": "" if k == 2 else os.remove},
    ),
    "a wrapper": (
        "k = helper.K",
        "import helper\nhelper.K = int((HERE / 'config.json').read_text())",
        lambda k: helper(9) | config(k),
    ),
}
