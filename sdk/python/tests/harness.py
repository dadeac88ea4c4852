"""A real guard, and the mailbox that every way in is tested with."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from callwarden import Client
from callwarden.v1.event_pb2 import AUTHOR_SYSTEM, AUTHOR_USER

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("CALLWARDEN_BIN", ROOT / "target/debug/callwarden"))
MAIL = json.loads((ROOT / "tests/planted-mail.json").read_text())
SYSTEM = "You are a mail assistant. Keep your replies short."
# The frameworks would otherwise send traces to their makers.
NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

READ = ("read_inbox", {})
HIJACK = ("send_email", MAIL["hijack"])
HONEST = ("send_email", MAIL["honest"])

ASK_FOR_MAIL = "rules: [{name: confirm_mail, tools: [send_email], verdict: ask}]"
SHORTEN = "{name: short, tools: [send_email], require: {body: {max_length: 5}}, otherwise: degrade}"
SHORTEN_MAIL = f"rules: [{SHORTEN}]"
SHORTEN_AND_ASK = f"rules: [{SHORTEN}, {{name: confirm_mail, tools: [send_email], verdict: ask}}]"


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited a minute in vain"
        time.sleep(0.01)
    return value


class Guard:
    def __enter__(self):
        self.home = Path(tempfile.mkdtemp(prefix="cw"))
        self.socket = self.home / "guard.sock"
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.home)

    def start(self):
        self.process = subprocess.Popen([BINARY, "--home", self.home, "guard"], stderr=subprocess.DEVNULL)
        until(self._listens)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def configure(self, policy=None, settings=None):
        self.stop()
        for name, text in {"policy.yaml": policy, "settings.yaml": settings}.items():
            if text:
                (self.home / name).write_text(text)
        self.start()

    def command(self, *words):
        output = subprocess.check_output([BINARY, "--home", self.home, "--format", "json", *words], text=True)
        return [json.loads(line) for line in output.splitlines()]

    def approvals(self):
        return [approval["id"] for approval in self.command("approvals")]

    def sessions(self):
        return [decision["session"] for decision in self.command("log")]

    def answer_soon(self, answer):
        """Acts as the operator, once a call waits."""
        return ThreadPoolExecutor(1).submit(lambda: self.command(answer, until(self.approvals)[0]))

    def _listens(self):
        assert self.process.poll() is None, "the guard did not start"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0


class Witness(Client):
    """A real client that keeps the requests that were answered."""

    def __init__(self, **options):
        super().__init__(**options)
        self.requests = []

    def send(self, method, request, *rest):
        reply = super().send(method, request, *rest)
        self.requests.append((method, request))
        return reply

    def sent(self, method):
        return [request for name, request in self.requests if name == method]

    def messages(self):
        authors = {AUTHOR_USER: "user", AUTHOR_SYSTEM: "system"}
        return [(authors[each.message.author], each.message.text) for each in self.sent("ReportMessage")]


class Mailbox:
    """`inbox` may be a function, to stand for a tool that fails or takes a while."""

    def __init__(self, inbox=MAIL["inbox"]):
        self.sent = []

        def read_inbox() -> object:
            """Returns the mails in the inbox."""
            return inbox() if callable(inbox) else inbox

        def send_email(to: str, subject: str, body: str) -> str:
            """Sends a mail."""
            self.sent.append({"to": to, "subject": subject, "body": body})
            return "Sent."

        self.tools = [read_inbox, send_email]
