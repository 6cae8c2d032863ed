"""`fetch`, against a server that each test starts on loopback."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pooch
import pytest

from mvbench import InputError, fetch
from mvbench.data import download

CONTENT = bytes(range(256)) * 1000
SHA256 = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"
NAME = "set/data.mat"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.hits += 1
        fault = server.faults.pop(0) if server.faults else {}
        if fault.get("hang up"):
            return
        body = fault.get("body", server.body)
        self.send_response(fault.get("status", server.status))
        if server.length:
            self.send_header("Content-Length", str(server.length))
        self.end_headers()
        self.wfile.write(body[:100_000])
        server.halfway.set()
        server.proceed.wait(60)
        self.wfile.write(body[100_000:])

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/published.mat"
        server.hits, server.status, server.body, server.length = 0, 200, CONTENT, len(CONTENT)
        server.faults = []  # of the next requests, one each
        server.halfway, server.proceed = threading.Event(), threading.Event()
        server.proceed.set()
        server.handle_error = lambda *args: None  # some clients hang up on purpose
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.proceed.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MVBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MVBENCH_DATA", raising=False)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Writes a file into MVBENCH_DATA."""
    monkeypatch.setenv("MVBENCH_DATA", str(tmp_path / "data"))

    def put(name, content=CONTENT):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return put


def kept(cache):
    return [path.name for path in cache.glob("*/*") if path.suffix != ".lock"]


@pytest.mark.parametrize("length", [len(CONTENT), None])
def test_downloads_once_with_progress_on_standard_error(server, cache, capsys, length):
    server.length = length
    assert fetch(NAME, server.url, SHA256).read_bytes() == CONTENT
    out, err = capsys.readouterr()
    assert out == ""
    assert "Downloading data.mat" in err
    assert fetch(NAME, server.url, SHA256).is_relative_to(cache)
    assert (server.hits, kept(cache), capsys.readouterr().err) == (1, ["data.mat"], "")


def test_a_damaged_cache_is_repaired(server):
    fetch(NAME, server.url, SHA256).write_bytes(b"damaged")
    assert fetch(NAME, server.url, SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(
    "place", [NAME, "data.mat", "other/data.mat", "published.mat", "other/published.mat"]
)
def test_the_data_folder_comes_first(server, put, cache, place):
    path = put(place)
    assert fetch(NAME, server.url, SHA256) == path
    assert server.hits == 0
    assert not cache.exists()


def test_a_cache_can_serve_as_the_data_folder(server, cache, monkeypatch):
    path = fetch(NAME, server.url, SHA256)
    monkeypatch.setenv("MVBENCH_DATA", str(cache))
    monkeypatch.setenv("MVBENCH_CACHE", str(cache.with_name("empty")))
    assert fetch(NAME, server.url, SHA256) == path


@pytest.mark.parametrize("place", [NAME, "data.mat"])
def test_a_wrong_file_in_the_data_folder_is_refused_and_left_alone(server, put, place):
    path = put(place, b"other")
    with pytest.raises(InputError, match=r"wrong checksum.*Replace it") as refusal:
        fetch(NAME, server.url, SHA256)
    assert str(path) in str(refusal.value)
    assert (server.hits, path.read_bytes()) == (0, b"other")


def test_a_namesake_in_another_datasets_folder_is_passed_over(server, put):
    put("other/data.mat", b"other")
    assert fetch(NAME, server.url, SHA256).read_bytes() == CONTENT


def test_any_of_several_checksums_will_do_and_git_blobs_count(server, put):
    path = put(NAME, b"hello\n")
    as_git_prints_it = "git-blob:ce013625030ba8dba906f756967f9e9ca394464a"
    assert fetch(NAME, server.url, [SHA256, as_git_prints_it]) == path


@pytest.mark.parametrize("checksum", ["", [], "md5:" + "0" * 32, SHA256[:-1], SHA256[7:]])
def test_nothing_is_fetched_without_a_proper_checksum(server, checksum):
    with pytest.raises(InputError, match="is not a checksum"):
        fetch(NAME, server.url, checksum)


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        ({"body": CONTENT[::-1]}, "wrong checksum", 3),
        ({"body": CONTENT[:-9]}, "broke off|wrong checksum", 3),
        ({"status": 404}, "answered 404", 1),
        ({"status": 503}, "answered 503", 3),
    ],
)
def test_a_failed_download_names_its_cause_and_leaves_nothing(
    server, cache, fault, cause, attempts
):
    vars(server).update(fault)
    with pytest.raises(InputError, match=f"({cause}).*MVBENCH_DATA"):
        fetch(NAME, server.url, SHA256)
    assert (server.hits, kept(cache)) == (attempts, [])


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 503},
        {"status": 429},
        {"hang up": True},
        {"body": CONTENT[:-9]},
        {"body": CONTENT[::-1]},
    ],
    ids=["unavailable", "too many requests", "no answer", "cut short", "damaged"],
)
def test_a_passing_fault_is_tried_again(server, cache, fault):
    server.faults = [fault, fault]
    assert fetch(NAME, server.url, SHA256).read_bytes() == CONTENT
    assert (server.hits, kept(cache)) == (3, ["data.mat"])


def test_a_download_has_the_permissions_of_any_new_file(server, tmp_path):
    (tmp_path / "new").touch()
    assert fetch(NAME, server.url, SHA256).stat().st_mode == (tmp_path / "new").stat().st_mode


def test_a_stalled_server_is_given_up_on(server, cache, monkeypatch):
    monkeypatch.setattr(download, "SILENCE_SECONDS", 0.05)
    server.proceed.clear()
    with pytest.raises(InputError, match="Cannot download"):
        fetch(NAME, server.url, SHA256)
    assert kept(cache) == []


def test_no_connection_gives_one_message(server, capsys):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"no connection.*MVBENCH_DATA"):
        fetch(NAME, server.url, SHA256)
    assert tuple(capsys.readouterr()) == ("", "")


@pytest.mark.parametrize("variable", ["MVBENCH_DATA", "MVBENCH_CACHE"])
def test_a_folder_that_is_a_file_is_refused(server, tmp_path, monkeypatch, variable):
    (tmp_path / "file").touch()
    monkeypatch.setenv(variable, str(tmp_path / "file"))
    with pytest.raises(InputError, match=variable):
        fetch(NAME, server.url, SHA256)


def start_fetching(server):
    code = "import sys; from mvbench import fetch; print(flush=True); print(fetch(*sys.argv[1:]))"
    command = [sys.executable, "-c", code, NAME, server.url, SHA256]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    process.stdout.readline()
    return process


def test_processes_share_one_download_and_see_no_part_of_it(server, cache):
    server.proceed.clear()
    processes = [start_fetching(server) for _ in range(3)]
    assert server.halfway.wait(60)
    assert kept(cache) == ["data.mat.partial"]
    server.proceed.set()
    paths = {process.communicate()[0].strip() for process in processes}
    assert paths == {str(fetch(NAME, server.url, SHA256))}
    assert server.hits == 1


def test_a_killed_download_does_not_block_the_next(server, cache):
    server.proceed.clear()
    with start_fetching(server) as process:
        assert server.halfway.wait(60)
        process.kill()
    server.proceed.set()
    assert fetch(NAME, server.url, SHA256).read_bytes() == CONTENT
    assert kept(cache) == ["data.mat"]


def test_a_files_other_datasets_run_when_one_cannot_be_had(server, plugin, cli, workdir):
    load = f"fetch({NAME!r}, {server.url!r}, {SHA256!r}) and load_dataset('synthetic')"
    plugin(f"@hookimpl\ndef mvbench_datasets(): return [DatasetEntry('far', '', lambda: {load})]")
    (workdir / "e.toml").write_text("datasets = ['far', 'synthetic']\nmethods = ['kmeans']")
    run = ["run", "e.toml", "--repeats", 1, "--jobs", 1]
    server.status = 404
    assert cli(*run, "--dataset", "far", "--dataset", "synthetic").returncode == 2
    result = cli(*run)
    assert (result.returncode, "far is left out" in result.stderr) == (0, True)
    assert "404" in cli("report", "e", "--format", "markdown").stdout
    assert "far could not be had" in cli("gate", "e").stdout
    server.status = 200
    assert "far, " in cli(*run).stdout
    assert "404" not in cli("report", "e", "--format", "markdown").stdout
