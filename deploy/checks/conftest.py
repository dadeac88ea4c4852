import os
from pathlib import Path

import pytest

from machine import Process, as_user, folder, run

NOBODY = 65534


@pytest.fixture(scope="session", autouse=True)
def binary():
    """The full build, where the image and the analyzer's unit have it."""
    run("install", os.environ["CALLWARDEN_BIN"], "/usr/local/bin/callwarden")


@pytest.fixture
def postgres():
    """Starts a new server on port 5432 that asks for the given password, and returns its URL."""
    programs, servers = Path(os.environ["POSTGRES_BIN"]), []

    def start(user="callwarden", password="checked", database="callwarden"):
        own = folder({"password": password}, 0o777)
        env = {"PGDATA": f"{own}/data", "PGHOST": "127.0.0.1", "PGUSER": user, "PGPASSWORD": password}
        options = ["--no-sync", "--encoding=UTF8", "--auth=scram-sha-256", f"--pwfile={own}/password"]
        run(*as_user(NOBODY), programs / "initdb", f"--username={user}", *options, env=env)
        options = ["-h", "127.0.0.1", "-k", "", "-c", "dynamic_shared_memory_type=mmap"]
        servers.append(Process([*as_user(NOBODY), programs / "postgres", *options], env))
        servers[-1].wait_for(programs / "createdb", database)
        return f"postgres://{user}:{password}@127.0.0.1/{database}"

    yield start
    for server in servers:
        server.__exit__(None)
