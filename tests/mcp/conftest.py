"""A guard in a temporary home, and proxies and servers that end with the test."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from mcp import StdioServerParameters

HERE = Path(__file__).parent
BINARY = os.environ["CALLWARDEN_BIN"]


class Home:
    def __init__(self, stack):
        self.stack = stack
        self.path = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.path), "CALLWARDEN_HOME": str(self.path / "home")}
        (self.path / "home").mkdir(mode=0o700)
        (self.path / "work").mkdir()
        stack.callback(self.run, "stop")

    def run(self, *arguments):
        return subprocess.run([BINARY, *arguments], env=self.env, check=True, capture_output=True, text=True).stdout

    def json(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--format", "json").splitlines()]

    def policy(self, text):
        (self.path / "home/policy.yaml").write_text(text)

    def spawn(self, command, **options):
        process = self.stack.enter_context(subprocess.Popen(command, env=self.env, **options))
        self.stack.callback(process.kill)
        return process

    def script(self, name, *arguments):
        return [sys.executable, "-B", str(HERE / name), *map(str, arguments)]

    def serve(self, name, *arguments):
        """Starts a server of this folder on a loopback socket, and returns its URL."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.spawn(self.script(name, *arguments, listener.fileno()), pass_fds=[listener.fileno()])
            return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"

    def stdio(self, *arguments, shell=False):
        """A proxy for the client to start."""
        command = [BINARY, "mcp", "--start-guard", *arguments]
        if shell:
            command = ["sh", "-c", '"$@"; true', "sh", *command]
        return StdioServerParameters(command=command[0], args=command[1:], env=self.env, cwd=self.path / "work")

    def listen(self, url, *flags):
        """Starts a proxy that serves HTTP, and returns its URL."""
        log = self.path / "proxy.log"
        command = [BINARY, "mcp", "--start-guard", "--url", url, "--listen", "127.0.0.1:0", *flags]
        with log.open("w") as output:
            process = self.spawn(command, stderr=output)
        while not (found := re.search(r"http://\S+/mcp", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        return found[0]


@pytest.fixture
def home():
    with ExitStack() as stack:
        yield Home(stack)


@pytest.fixture
def anyio_backend():
    return "asyncio"
