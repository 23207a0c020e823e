"""A PostgreSQL server of the tests' own, on loopback, from the programs that are installed."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

PASSWORD = "s3cret-Passw0rd"


def programs():
    """The folder with `initdb`, if there is one. Debian keeps it off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class PostgresServer:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="gatekeeper-postgres-"))
        self._numbers = count(1)
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-D", "data", "-U", "keeper", "--pwfile=password", "--auth=md5", "--no-sync", "-E", "UTF8")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", options, "start")

    def crash(self):
        """With no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-D", "data", "-w", "-m", "immediate", "stop")

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)

    def url(self, database="postgres", port=None):
        return f"postgresql://keeper:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [programs() / program, *arguments]
        ran = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
