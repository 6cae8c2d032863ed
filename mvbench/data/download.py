"""Published files: found on this machine or downloaded, and verified either way."""

import glob
import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pooch
import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from mvbench.data.files import cache_folder, user_path
from mvbench.errors import InputError, Unavailable

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30
CHUNK_BYTES = 1 << 16
RETRIES = 2  # pooch waits one second before the first, and two before the second

_PASSING_STATUSES = (408, 429, *range(500, 600))
_OTHER_WAY = "or get the file another way and put it in a folder named by MVBENCH_DATA."


def fetch(name: str, url: str, checksum: str | Sequence[str]) -> Path:
    """Find or download a data file, verify its checksum, and return its path.

    The file is looked for in the folder MVBENCH_DATA, and then in the cache. If it is in neither,
    it is downloaded to the cache.

    name: the file's path within MVBENCH_DATA, such as "bdgp/BDGP.mat". The file is also found at
        the top of that folder or in any direct sub-folder, under this file name or the one in
        `url`.
    url: where to download the file from.
    checksum: "sha256:HEX", or "git-blob:HEX" with the hash that `git hash-object` prints. Give a
        list if equivalent copies of the file differ in their bytes.

    The cache is the folder MVBENCH_CACHE, or else the user's cache folder. Several processes may
    share it. A download is tried twice more if it breaks off, arrives damaged or meets a busy
    server.
    """
    checksums = _parse(checksum)
    try:
        return _find(name, url, checksums) or _from_cache(name, url, checksums)
    except OSError as error:
        raise InputError(
            f"Cannot get {name}: {error}. MVBENCH_DATA must name a folder that you can read, "
            "and MVBENCH_CACHE one that you can write to and that has room."
        ) from None


def _parse(checksum: str | Sequence[str]) -> list[str]:
    checksums = [text.lower() for text in ([checksum] if isinstance(checksum, str) else checksum)]
    pattern = re.compile("sha256:[0-9a-f]{64}|git-blob:[0-9a-f]{40}")
    if not checksums or not all(map(pattern.fullmatch, checksums)):
        raise InputError(
            f"{checksum!r} is not a checksum. Give 'sha256:' and 64 hexadecimal digits, "
            "or 'git-blob:' and 40."
        )
    return checksums


def _checksum(path: Path, like: str) -> str:
    """The file's checksum, of the same kind as `like`."""
    if like.startswith("sha256:"):
        return f"sha256:{pooch.file_hash(str(path))}"
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return f"git-blob:{hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()}"


def _matches(path: Path, checksums: list[str]) -> bool:
    return path.is_file() and any(_checksum(path, wanted) == wanted for wanted in checksums)


def _mismatch(path: Path, checksums: list[str]) -> str:
    return f"has the wrong checksum ({_checksum(path, checksums[0])}, expected {checksums[0]})"


def _find(name: str, url: str, checksums: list[str]) -> Path | None:
    """The file in MVBENCH_DATA, if it is there."""
    if not os.environ.get("MVBENCH_DATA"):
        return None
    folder = user_path(os.environ["MVBENCH_DATA"])
    if not folder.is_dir():
        raise InputError(f"MVBENCH_DATA is {folder}, which is not a folder. Correct or unset it.")
    file_name = PurePosixPath(name).name
    candidates = own_places = [folder / name, folder / file_name]
    for alias in (file_name, PurePosixPath(unquote(urlsplit(url).path)).name):
        candidates = [*candidates, folder / alias, *sorted(folder.glob(f"*/{glob.escape(alias)}"))]
    for path in dict.fromkeys(candidates):
        if _matches(path, checksums):
            return path
    # Elsewhere, a namesake may be another dataset: MNIST and Fashion-MNIST share file names.
    for path in own_places:
        if path.is_file():
            raise InputError(
                f"{path} {_mismatch(path, checksums)}: it is damaged, or another file of the same "
                f"name. Replace it with {url}, or move it out of MVBENCH_DATA."
            )
    return None


def _from_cache(name: str, url: str, checksums: list[str]) -> Path:
    # A folder per checksum keeps namesakes apart.
    path = cache_folder() / checksums[0].partition(":")[2][:16] / PurePosixPath(name).name
    if not _matches(path, checksums):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not _matches(path, checksums):  # another process may have got it meanwhile
                _download(url, path, checksums)
    return path


def _download(url: str, path: Path, checksums: list[str]) -> None:
    """Nothing appears at `path` until it is whole and verified."""
    scratch = path.with_name(f"{path.name}.partial")  # a killed download's is removed by the next
    retrying = pooch.Pooch(
        scratch, "", {path.name: None}, {path.name: url}, retry_if_failed=RETRIES
    )
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        # The progress bar and our own errors say what pooch would log.
        with patch.object(pooch.get_logger(), "disabled", True):
            whole = retrying.fetch(path.name, downloader=partial(_attempt, path.name, checksums))
        Path(whole).replace(path)
    except (requests.RequestException, _Refused) as error:
        cause = error if isinstance(error, _Refused) else _cause(error)
        raise Unavailable(
            f"Cannot download {url}: {cause}. Check the network and try again, {_OTHER_WAY}"
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


class _Refused(Exception):
    """An answer such as 404, which another attempt would not change."""


def _attempt(name: str, checksums: list[str], url: str, target: str, _: object) -> None:
    """pooch tries again after an error of requests, and after a ValueError such as InputError."""
    file, bar = Path(target), _Bar(name)
    file.unlink()  # only its owner may read pooch's empty file, and users may share a cache
    download = pooch.HTTPDownloader(
        progressbar=bar, chunk_size=CHUNK_BYTES, timeout=(CONNECT_SECONDS, SILENCE_SECONDS)
    )
    try:
        download(url, target, None)
    except requests.HTTPError as error:
        if error.response is not None and error.response.status_code not in _PASSING_STATUSES:
            raise _Refused(_cause(error)) from None
        raise
    finally:
        bar.close()
    if not _matches(file, checksums):
        raise InputError(
            f"The download of {url} {_mismatch(file, checksums)} and was discarded. "
            f"Try again, {_OTHER_WAY}"
        )


def _cause(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    causes = {
        requests.exceptions.SSLError: "a secure connection could not be set up",
        requests.exceptions.ProxyError: "the proxy could not be reached",
        requests.exceptions.Timeout: "the server did not answer in time",
        requests.exceptions.ChunkedEncodingError: "the connection broke off",
        requests.exceptions.ConnectionError: "there is no connection to the server",
    }
    return next((text for kind, text in causes.items() if isinstance(error, kind)), str(error))


class _Bar:
    """Progress on standard error, in the interface that pooch drives.

    It appears with the first bytes, so that a failure to connect prints only its own message.
    """

    def __init__(self, name: str) -> None:
        self.total = 0  # set by pooch; 0 when the server gives no size
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            DownloadColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
        )
        self._task = self._progress.add_task(f"Downloading {name}", total=None)

    def update(self, n_bytes: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=n_bytes)
        self._progress.start()

    def reset(self) -> None:
        if self.total:  # pooch follows this with the exact size
            self._progress.reset(self._task)

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
