"""Real servers on loopback, started and stopped by the tests that need them."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*arguments, port=None, **options):
    """A Python process, once it answers on `port`. It ends with all its children."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            if port:
                wait_for(lambda: process.poll() is not None or answers(port))
                assert process.poll() is None
            yield process
        finally:
            kill_family(process)


def kill_family(process):
    if process.poll() is None:
        family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        wait_for(lambda: all(map(has_ended, family)))


@contextmanager
def dask_cluster(n_workers):
    """The scheduler's address, and the workers' processes."""
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        scheduler = ["-m", "distributed.cli.dask_scheduler", "--port", port, *private]
        stack.enter_context(running(*scheduler, port=port))
        worker = ["-m", "distributed.cli.dask_worker", address, "--nthreads", "1", *private]
        workers = [stack.enter_context(running(*worker)) for _ in range(n_workers)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(n_workers, 300)
        yield address, workers
