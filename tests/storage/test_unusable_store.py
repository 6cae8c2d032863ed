"""A store that cannot be used says so before any cell is computed, and loses no run."""

import json
import sqlite3
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import pytest
from mlflow import MlflowClient

import mvbench
from servers import free_port

RUN = ["run", "--dataset", "synthetic", "--repeats", 2, "--seed", 1000, "--debug"]
FITS_HERE = ["--method", "toy.py:Plain", "--set", "toy.py:Plain.folder=."]


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


def assert_refused(result, cause):
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert cause in result.stderr
    assert not list(Path().glob("*.npz"))  # which each fit leaves


def keep_artifacts_at(address):
    MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}").create_experiment("default", address)


class ArtifactHandler(BaseHTTPRequestHandler):
    """MLflow's artifact protocol, on files in memory. The methods in `refused` get its status."""

    def answer(self):
        files, url = self.server.files, urlparse(self.path)
        name = url.path.partition("/artifacts")[2].strip("/")
        given = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.refused.get(self.command, 200), b"{}"
        if status == 200 and self.command == "PUT":
            files[name] = given
        elif status == 200 and self.command == "DELETE":
            del files[name]
        elif status == 200 and name:
            status, body = (200, files[name]) if name in files else (404, body)
        elif status == 200:
            folder = parse_qs(url.query).get("path", [""])[0].strip("/") + "/"
            inside = [each.removeprefix(folder) for each in files if each.startswith(folder)]
            body = json.dumps({"files": [{"path": n, "is_dir": False} for n in inside]}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def artifact_server(**refused):
    with ThreadingHTTPServer(("127.0.0.1", 0), ArtifactHandler) as server:
        server.files, server.refused = {}, refused
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api = "api/2.0/mlflow-artifacts/artifacts"
        keep_artifacts_at(f"http://127.0.0.1:{server.server_port}/{api}/1")
        yield server
        server.shutdown()


def test_an_artifact_folder_that_cannot_be_made(cli):
    Path("mlflow-artifacts").write_text("a file in its way, which also stops root")
    assert_refused(cli(*RUN, *FITS_HERE), "artifact folder")


@pytest.mark.skipif(find_spec("boto3") is not None, reason="it would look for the bucket")
def test_a_bucket_without_its_library(cli):
    keep_artifacts_at("s3://bucket/folder")
    assert_refused(cli(*RUN, *FITS_HERE), "boto3")


def test_a_server_that_takes_no_files(cli):
    with artifact_server(PUT=403):
        assert_refused(cli(*RUN, *FITS_HERE), "artifact folder")


def test_a_database_that_takes_no_writes(cli):
    with Path("mlflow.db").open("r+b") as file:  # unlike a file's mode, this also stops root
        file.seek(18)  # SQLite's "write version"
        file.write(b"\x03")
    assert_refused(cli(*RUN, *FITS_HERE), "readonly")


@pytest.mark.parametrize("address", ["http://127.0.0.1:{}", "postgresql://127.0.0.1:{}/runs"])
def test_a_store_that_does_not_answer(cli, address):
    result = cli(*RUN, *FITS_HERE, "--tracking-uri", address.format(free_port()))
    assert_refused(result, "Cannot use the store")


@pytest.mark.parametrize(
    ("version", "advice"), [("0123456789ab", "pip install -U mlflow"), ("451aebb31d03", "upgrade")]
)
def test_a_store_of_another_mlflow(cli, version, advice):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = ?", (version,))
    result = cli(*RUN, *FITS_HERE)
    assert_refused(result, advice)
    assert ("newer MLflow" in result.stderr) == ("pip" in advice)


def test_only_labels_that_are_not_found_are_fitted_again(cli):
    run = [*RUN, "--method", "toy.py:Plain"]
    with artifact_server() as server:
        assert cli(*run).returncode == 0
        first = mvbench.results("default")
        for status in (503, 403, 429):
            server.refused["GET"] = status
            assert_refused(cli(*run, "--metric", "silhouette"), "artifact folder")
            assert mvbench.results("default").run_id.equals(first.run_id)

        server.refused.clear()
        del server.files[f"1/{first.run_id[1]}/artifacts/labels.csv"]
        assert cli(*run, "--metric", "silhouette").returncode == 0
    assert (mvbench.results("default").run_id == first.run_id).tolist() == [True, False]


def test_a_second_report_where_artifacts_cannot_be_deleted(cli):
    with artifact_server(DELETE=405) as server:
        for method in ("toy.py:Plain", "toy.py:Harmed"):
            assert cli(*RUN, "--method", method).returncode == 0
            assert cli("report", "default", "-o", "report").returncode == 0
    pages = [text for name, text in server.files.items() if name.endswith("report.html")]
    assert b"toy.py:Harmed" in pages[-1]
