"""Worker processes. Each test runs a new Python, because one that has threads does not fork."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest

from ingest.parallel import executor
from turnrig import open_store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")

# Each image is a job. A worker says which process it is at each, and then waits for as long as the file `hold` exists.
_COMMAND = """
import os, signal, time
from ingest.parallel import executor
from ingest.store import files
from turnrig.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
executor.MANY_FILES, executor.FILES_A_JOB, executor.cores = 1, 1, lambda: 2
read_file = files.read_file

def read_when_let(*arguments):
    os.write(2, b"%d\\n" % os.getpid())
    while os.path.exists("hold"):
        time.sleep(0.01)
    return read_file(*arguments)

files.read_file = read_when_let
main()
"""
IMPORT = ("import", "source", "--store", "store")


@pytest.fixture(autouse=True)
def _source(tmp_path, monkeypatch, draw):
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        draw(tmp_path / f"source/obj{number // 6}__{number % 6}.png", number)


def started(*words):
    command = [sys.executable, "-c", _COMMAND, *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)


@contextmanager
def held_import(tmp_path):
    """Gives the command and its two workers, each of which is in its first job."""
    (tmp_path / "hold").touch()
    with started(*IMPORT) as command:
        try:
            yield command, [psutil.Process(int(command.stderr.readline())) for _ in range(2)]
        finally:
            (tmp_path / "hold").unlink(missing_ok=True)


def test_processes_import_and_export_what_threads_do(tmp_path, turnrig, hashes):
    shape = ("--format", "webdataset", "--shard-size", "4", "--store", "store")
    for words in (IMPORT, ("export", "forked", *shape)):
        with started(*words) as command:
            readers = list(map(int, command.stderr))
        assert (command.returncode, len(readers), command.pid in readers) == (0, 12, False)
    turnrig("import", "source", "--store", "threads")
    turnrig("export", "threaded", *shape)
    assert hashes(tmp_path / "store/meta/imports") == hashes(tmp_path / "threads/meta/imports")
    assert hashes(tmp_path / "store/collections") == hashes(tmp_path / "threads/collections")
    assert hashes(tmp_path / "forked") == hashes(tmp_path / "threaded")


def test_workers_die_with_a_killed_command_and_the_same_command_continues(tmp_path, turnrig, faults):
    with held_import(tmp_path) as (command, _):
        command.kill()
        command.communicate(timeout=60)  # which returns once no worker has the pipe open
    assert turnrig(*IMPORT)[1]["imported"] == 12
    assert faults(tmp_path / "store") == []


def test_killed_worker_ends_the_command_with_its_cause(tmp_path, turnrig):
    with held_import(tmp_path) as (command, workers):
        workers[0].kill()
        told = command.communicate(timeout=60)[1].decode()
    assert (command.returncode, "Traceback" in told, "A worker process was killed" in told) == (1, False, True)
    turnrig(*IMPORT)
    assert open_store("store").query().count() == 12


def test_ctrl_c_ends_the_command_without_a_traceback(tmp_path):
    with held_import(tmp_path) as (command, _):
        os.killpg(command.pid, signal.SIGINT)
        (tmp_path / "hold").unlink()
        told = command.communicate(timeout=60)[1].decode()
    assert (command.returncode, "Traceback" in told) == (130, False)


def test_process_with_other_threads_does_not_fork():
    over = threading.Event()
    threading.Thread(target=over.wait).start()
    try:
        with executor.open_workers() as workers, workers.for_files(executor.MANY_FILES) as chosen:
            assert chosen is workers
    finally:
        over.set()
