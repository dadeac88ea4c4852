"""The units and the Debian package. No service manager runs here, so `start` follows a unit's lines itself."""

import json
import os
import pwd
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from machine import DEPLOY, VERDICTS, Process, as_user, eventually, folder, refusal, replay, run

GUARD_UNIT = Path("/lib/systemd/system/callwarden-guard.service")
ANALYZER_UNIT = DEPLOY / "systemd/callwarden-analyzer.service"
SETTINGS = Path("/etc/callwarden/settings.yaml")
SOCKET = {"CALLWARDEN_SOCKET": "/run/callwarden/guard.sock"}
AGENT = as_user(4001)
# As `sudo -u callwarden`: the user's own HOME, and no other variable.
OPERATOR = ["runuser", "-u", "callwarden", "--", "/usr/bin/callwarden", "--format=json"]


@contextmanager
def start(unit):
    lines = [line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line and line[0] != "#"]

    def values(key):
        return [value for name, value in lines if name == key]

    uid = pwd.getpwnam(*values("User")).pw_uid if values("User") else 61234
    credentials = folder()
    for name, source in (value.split(":") for value in values("LoadCredential")):
        run("install", "-m400", f"-o{uid}", source, credentials / name)
    for kind, parent in [("State", "/var/lib"), ("Runtime", "/run")]:
        for name in values(f"{kind}Directory"):
            mode = "".join(values(f"{kind}DirectoryMode")) or "755"
            run("install", "-d", f"-m{mode}", f"-o{uid}", f"{parent}/{name}")
    pairs = [pair.replace("%d", str(credentials)) for pair in values("Environment")]
    for file in values("EnvironmentFile"):
        pairs += [] if file.startswith("-") else Path(file).read_text().split()
    env = dict(pair.split("=", 1) for pair in pairs)

    for command in values("ExecStartPre"):
        run(*as_user(uid), *shlex.split(command), env=env)
    with Process([*as_user(uid), *shlex.split(*values("ExecStart"))], env) as main:
        run(*as_user(uid), *shlex.split(*values("ExecStartPost")), env={**env, "MAINPID": str(main.child.pid)})
        yield


@pytest.fixture(scope="module")
def package():
    run("useradd", "--uid=4001", "--create-home", "--home-dir=/srv/agent", "agent")
    Path("/srv/agent").chmod(0o700)
    uncompressed = {"DPKG_DEB_COMPRESSOR_TYPE": "none"}
    return run(DEPLOY / "debian/build", os.environ["CALLWARDEN_SLIM_BIN"], folder(), env=uncompressed).strip()


@pytest.fixture
def installed(package):
    run("dpkg", "--install", package)
    yield
    run("dpkg", "--purge", "callwarden-guard")
    shutil.rmtree("/var/lib/callwarden")
    run("setfacl", "--remove-all", "/srv/agent")


@pytest.mark.parametrize("unit", [GUARD_UNIT, ANALYZER_UNIT], ids=["guard", "analyzer"])
def test_a_unit_is_valid_and_hardened(installed, unit):
    run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    # An exposure of 2.0 at most, on a scale to 10.
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_the_guard_decides_for_an_admitted_user_and_obeys_only_the_operator(installed):
    assert run("systemctl", "is-enabled", GUARD_UNIT.name) == "enabled\n"
    with start(GUARD_UNIT), pytest.raises(AssertionError, match="give no role to this user"):
        replay(AGENT, SOCKET)
    run("callwarden-admit", "agent")
    with start(GUARD_UNIT):
        assert replay(AGENT, SOCKET) == VERDICTS
        assert "ermission denied" in refusal(*AGENT, "callwarden", "--home=/var/lib/callwarden", "approvals")
        run(*OPERATOR, "approve", json.loads(run(*OPERATOR, "approvals"))["id"])


def test_the_guard_follows_links_in_an_admitted_users_private_home(installed):
    run(*AGENT, "sh", "-ec", "cd /srv/agent; mkdir work; mkdir -m700 .ssh; touch .ssh/id_rsa; ln -s ../.ssh work/notes")

    def verdicts(path):
        call = {"name": "write_file", "arguments": json.dumps({"path": path, "content": "text"})}
        messages = [{"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]}]
        return replay(AGENT, SOCKET, json.dumps({"workspace": "/srv/agent/work", "messages": messages}))

    run("callwarden-admit", "agent")
    with start(GUARD_UNIT):
        assert verdicts("/srv/agent/work/id_rsa") == ["allow"]
        assert verdicts("/srv/agent/work/notes/id_rsa") == verdicts("/srv/agent/.ssh/id_rsa") != ["allow"]
    refusal("runuser", "-u", "callwarden", "ls", "/srv/agent")


def test_admitting_twice_or_wrongly_leaves_the_settings_usable(installed):
    SETTINGS.write_bytes(b"\xef\xbb\xbf" + SETTINGS.read_bytes().replace(b"\n", b"\r\n\r\n"))
    run("callwarden-admit", "agent")
    admitted = SETTINGS.read_bytes()
    assert "already" in run("callwarden-admit", "agent", "reader")
    assert "no user" in refusal("callwarden-admit", "absent")
    assert "own user" in refusal("callwarden-admit", "callwarden")
    assert "only letters" in refusal("callwarden-admit", "nobody", "a role")
    assert SETTINGS.read_bytes() == admitted
    with start(GUARD_UNIT):
        assert replay(AGENT, SOCKET) == VERDICTS
    SETTINGS.write_text("guard: { callers: [] }\n")
    assert "by hand" in refusal("callwarden-admit", "agent")
    assert SETTINGS.read_text() == "guard: { callers: [] }\n"


def test_a_local_policy_in_etc_is_in_force(installed):
    policy = Path(shutil.copy(DEPLOY.parent / "docs/examples/mail-assistant.yaml", "/etc/callwarden/policy.yaml"))
    with start(GUARD_UNIT):
        assert json.loads(run(*OPERATOR, "status"))["policy"]["source"].endswith("policy.yaml")
    policy.unlink()


def test_upgrading_keeps_the_settings_and_purging_keeps_the_records(installed, package):
    run("callwarden-admit", "agent")
    run("dpkg", "--install", package)
    with start(GUARD_UNIT):
        replay(AGENT, SOCKET)
    run("dpkg", "--purge", "callwarden-guard")
    assert not SETTINGS.exists()
    run("dpkg", "--install", package)
    with start(GUARD_UNIT):
        assert len(run(*OPERATOR, "log").splitlines()) == len(VERDICTS)


def test_the_packaged_guard_joins_the_analyzers_unit(installed, postgres):
    shutil.copy(DEPLOY / "systemd/analyzer.yaml", "/etc/callwarden")
    for name, text in [("cluster.key", "5a" * 32), ("analyzer.env", f"CALLWARDEN_ANALYZER__DATABASE={postgres()}")]:
        run("install", "-m600", "/dev/stdin", f"/etc/callwarden/{name}", stdin=text)
    admin = ["callwarden", "--home=/var/lib/callwarden-analyzer", "--format=json"]
    with start(ANALYZER_UNIT), start(GUARD_UNIT):
        run(*OPERATOR, "join", "127.0.0.1", json.loads(run(*admin, "fleet", "invite"))["token"])
        replay([], SOCKET)
        eventually(lambda: json.loads(run(*admin, "status"))["analyzer"]["calls"] == len(VERDICTS))
