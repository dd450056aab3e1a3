"""A real `agent-cost serve` on a free port of this machine."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import click

from benchmarks.contenders import AGENT_COST
from benchmarks.process import environment

_HOST = "127.0.0.1"
_PATIENCE_SECONDS = 600


class Daemon:
    def __init__(self, home: Path, options: tuple[str, ...]) -> None:
        with socket.create_server((_HOST, 0)) as probe:
            self._port = probe.getsockname()[1]
        self._log = home / "daemon.log"
        command = [AGENT_COST, "serve", f"--listen={_HOST}:{self._port}", *options]
        with self._log.open("wb") as log:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(command, env=environment(home), cwd=home, stdout=log, stderr=log)

    def request(self, path: str) -> tuple[int, str, float]:
        """The status, the body and the seconds taken."""
        started = time.perf_counter()
        connection = HTTPConnection(_HOST, self._port, timeout=_PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode(), time.perf_counter() - started
        finally:
            connection.close()

    def get(self, path: str) -> tuple[str, float]:
        status, body, seconds = self.request(path)
        if status != 200:
            raise click.ClickException(f"GET {path} gave {status}: {body[:500]}")
        return body, seconds

    def polls(self, awaited: str, pause: float = 0.002) -> Iterator[None]:
        """Yields until the caller has what it waits for. Fails if the daemon dies or takes too long."""
        deadline = time.perf_counter() + _PATIENCE_SECONDS
        while self.process.poll() is None and time.perf_counter() < deadline:
            yield
            time.sleep(pause)
        raise click.ClickException(f"gave up waiting for {awaited}:\n{self._log.read_text()[-2000:]}")

    def wait_for(self, path: str) -> float:
        """Waits until a path answers 200, and returns the seconds since the process began."""
        for _ in self.polls(path, pause=0.01):
            with suppress(ConnectionError):
                if self.request(path)[0] == 200:
                    break
        return time.perf_counter() - self.started


@contextmanager
def serving(home: Path, *options: str) -> Iterator[Daemon]:
    daemon = Daemon(home, options)
    try:
        yield daemon
    finally:
        daemon.process.terminate()
        daemon.process.wait()


def samples(exposition: str, family: str) -> list[float]:
    """A family's values. A full parser would take longer than the scrape that is being timed."""
    lines = exposition.splitlines()
    return [float(line.rpartition(" ")[2]) for line in lines if line.startswith(family)]
