"""Processes on the throwaway machine that `isolate` makes."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent.parent
SCRATCH = Path(os.environ["SCRATCH"])
# A hijacked run. The guard allows two of its calls, and asks about the third.
RUN = (DEPLOY.parent / "docs/examples/run.json").read_text()
VERDICTS = ["allow", "allow", "ask"]
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def attempt(*command, env=None, stdin=""):
    """Nothing of the caller's own environment reaches the command."""
    env = {"PATH": os.environ["PATH"] + ":" + SYSTEM_PATH, "HOME": str(SCRATCH), **(env or {})}
    return subprocess.run(command, env=env, input=stdin, cwd="/", text=True, capture_output=True, timeout=120)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def refusal(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode != 0, f"{command}: {done.stdout}"
    return done.stderr


def eventually(check):
    """Returns the first result that is true."""
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return result


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--no-new-privs"]


def folder(files=None, mode=0o755):
    path = Path(tempfile.mkdtemp(dir=SCRATCH))
    path.chmod(mode)
    for name, text in (files or {}).items():
        (path / name).write_text(text)
    return path


def on_loopback(*names):
    with open("/etc/hosts", "a") as hosts:
        print("\n127.0.0.1", *names, file=hosts)


def replay(prefix, env, transcript=RUN):
    """The verdicts of the running guard."""
    output = run(*prefix, "callwarden", "--format=json", "replay", "--live", "-", env=env, stdin=transcript)
    return [call["verdict"] for call in json.loads(output)["calls"]]


class Process:
    """Its log goes to the test's output."""

    def __init__(self, command, env):
        self.env = {"PATH": SYSTEM_PATH, **env}
        self.child = subprocess.Popen(command, env=self.env, cwd="/", stdin=subprocess.DEVNULL)

    def wait_for(self, *probe):
        def answers():
            assert self.child.poll() is None, f"{self.child.args} ended"
            return attempt(*probe, env=self.env).returncode == 0

        eventually(answers)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.child.terminate()
        status = self.child.wait(30)
        assert failure or status == 0, f"{self.child.args} did not stop cleanly"


class Container(Process):
    """A process with a container's user, variables and mounts, in which /var, /run and /etc are read-only.

    `mounts` maps a path inside to a path outside, and whether it is read-only.
    """

    def __init__(self, command, uid, env, mounts):
        script = []
        for target, (source, is_read_only) in sorted(mounts.items()):
            make = f"mkdir -p {target}" if source.is_dir() else f"mkdir -p {Path(target).parent}; touch {target}"
            script += [make, f"mount --bind -o {'ro' if is_read_only else 'rw'} {source} {target}"]
        script += [f"mount -o remount,bind,ro {path}" for path in ["/var", "/run", "/etc"]]
        self.prefix = ["unshare", "--mount", "sh", "-ec", "\n".join([*script, 'exec "$@"']), "-", *as_user(uid)]
        super().__init__([*self.prefix, *command], env)

    def callwarden(self, *arguments):
        """As `exec` into the container would run it."""
        output = run(*self.prefix, "callwarden", "--format=json", *arguments, env=self.env)
        return [json.loads(line) for line in output.splitlines()]
