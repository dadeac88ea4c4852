import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import ASK_FOR_MAIL, HONEST, MAIL, Witness, until

from callwarden import Ask, AsyncSession, Call, Client, Deny, GuardError, Run, Session, Setup

PACKAGE = Path(__file__).resolve().parents[1]


def read():
    return Call("read_inbox")


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, timeout=60, text=True, stdout=subprocess.PIPE
    ).stdout


def test_the_generated_messages_match_the_proto_files(tmp_path):
    subprocess.run([sys.executable, PACKAGE / "generate.py", tmp_path], check=True)
    fresh = {file.name: file.read_text() for file in (tmp_path / "callwarden/v1").iterdir()}
    kept = {file.name: file.read_text() for file in (PACKAGE / "src/callwarden/v1").glob("*_pb2.*")}
    assert fresh == kept, "run sdk/python/generate.py"


def test_the_core_imports_no_framework():
    modules = python("import sys, callwarden; print(*sys.modules)").split()
    assert not [name for name in modules if name.startswith(("lang", "agents", "autogen", "pydantic", "opentelemetry"))]


def test_the_socket_comes_from_its_variable_or_else_a_home(monkeypatch, tmp_path):
    monkeypatch.setenv("CALLWARDEN_SOCKET", "")
    monkeypatch.setenv("CALLWARDEN_HOME", "")
    for name, socket in [
        ("HOME", ".callwarden/guard.sock"),
        ("CALLWARDEN_HOME", "guard.sock"),
        ("CALLWARDEN_SOCKET", ""),
    ]:
        monkeypatch.setenv(name, str(tmp_path))
        assert Client().socket == tmp_path / socket


def test_a_sockets_path_may_hold_any_character(guard):
    (odd := guard.home / "a b?c#%41é").symlink_to(guard.socket)
    assert Session(client=Client(odd)).check(read()) == Run()


def test_the_token_names_the_caller(guard, monkeypatch):
    (guard.home / "bot.token").write_text("a-token-for-this-test")
    guard.configure(settings="guard: {callers: [{name: bot, token_file: bot.token, role: default}]}")
    assert "no role" in Session().check(read()).notice
    monkeypatch.setenv("CALLWARDEN_TOKEN", "a-token-for-this-test\r\n")
    assert Session().check(read()) == Run()


def test_the_first_call_after_a_restart_or_an_outage_works(guard):
    session = Session()
    assert session.check(read()) == Run()
    guard.configure()
    assert session.check(read()) == Run()
    guard.stop()
    for _ in range(20):
        assert "cannot be reached" in session.check(read()).notice
    with pytest.raises(GuardError):
        session.decide(read())
    guard.start()
    assert session.check(read()) == Run()


def test_what_was_said_in_an_outage_is_reported_ahead_of_the_next_call(guard):
    guard.stop()
    session = Session(client=(witness := Witness()), setup=Setup(agent="mail"))
    assert session.user(MAIL["request"]) == MAIL["request"]
    guard.start()
    assert session.check(read()) == Run()
    assert [method for method, _ in witness.requests] == ["SetUp", "ReportMessage", "CheckCall"]


def test_a_hung_guard_denies_and_withholds(guard):
    session = Session(client=Client(timeout=0.2))
    guard.process.send_signal(signal.SIGSTOP)
    assert "did not answer" in session.check(read()).notice
    assert "did not answer" in session.screen("call", "text")
    guard.process.send_signal(signal.SIGCONT)
    session.client.timeout = 60
    assert session.check(read()) == Run()


@pytest.mark.parametrize("megabytes", [5, 9])
def test_oversize_text_is_refused_and_the_session_goes_on(guard, megabytes):
    session, text = Session(), "x" * (megabytes << 20)
    assert isinstance(denial := session.check(Call("read_inbox", {"query": text})), Deny) and "bytes" in denial.notice
    assert session.screen("call", {"text": text}).startswith("callwarden withheld")
    assert session.user(text).startswith("callwarden withheld")
    assert session.check(read()) == Run()


def test_a_forked_child_and_its_parent_both_go_on(guard):
    code = """
import multiprocessing
from callwarden import Call, Session
session = Session()
def check(_): return repr(session.check(Call("read_inbox")))
check(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(check, range(4)), check(0))
"""
    assert python(code).split() == [repr(Run())] * 5


def test_one_session_serves_several_event_loops_at_once(guard):
    session = AsyncSession()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: asyncio.run(session.check(read())), range(12))) == [Run()] * 12


def test_a_wait_outlasts_the_deadline_and_ends_as_an_ask(guard):
    guard.configure(ASK_FOR_MAIL)
    assert isinstance(Session(client=Client(timeout=2)).check(Call(*HONEST), wait=2.5), Ask)


def test_waiting_calls_delay_no_other_and_end_when_cancelled(guard):
    guard.configure(ASK_FOR_MAIL)

    async def main():
        waiting = [asyncio.create_task(AsyncSession().check(Call(*HONEST), wait=600)) for _ in range(40)]
        await asyncio.to_thread(until, lambda: len(guard.approvals()) == len(waiting))
        assert await AsyncSession().check(read()) == Run()

    asyncio.run(main())
    until(lambda: not any(thread.name.startswith("callwarden") for thread in threading.enumerate()))
