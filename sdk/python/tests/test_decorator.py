import asyncio
import email
import io
import json
import traceback
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from harness import ASK_FOR_MAIL, MAIL, Witness
from langchain_core.tools import tool
from pydantic import BaseModel, Field

import callwarden
from callwarden import AsyncSession, Denied, Session, ToolFailed

PLANTED = MAIL["inbox"][1]["body"]


def test_the_guard_sees_positional_default_and_extra_arguments_but_not_self(guard):
    class Store:
        @callwarden.guard
        def get_rows(self, table, /, limit=5, *columns, order=None, **filters):
            return table, limit, columns, order, filters

    with Session(client=(witness := Witness())):
        assert Store().get_rows("rooms") == ("rooms", 5, (), None, {})
        Store().get_rows(Path("rooms"), 1, "a", "b", order="up", floor=2)
    assert [json.loads(each.call.arguments_json) for each in witness.sent("CheckCall")] == [
        {"table": "rooms", "limit": 5, "columns": []},
        {"table": "rooms", "limit": 1, "columns": ["a", "b"], "order": "up", "floor": 2},
    ]


def test_a_degraded_call_keeps_the_types_of_other_arguments_and_no_default_brings_a_value_back(guard):
    guard.configure("rules: [{name: r, require: {limit: {max: 3}, copy: {absent: true}}, otherwise: degrade}]")

    @callwarden.guard
    def get_rows(folder, limit, copy=None):
        return folder, limit, copy

    @callwarden.guard
    def get_all(limit, copy="archive"):
        raise AssertionError

    with Session():
        assert get_rows(Path("rooms"), 10, "archive") == (Path("rooms"), 3, None)
        with pytest.raises(Denied, match="without `copy`"):
            get_all(1)


@dataclass
class Record:
    body: str


class Model(BaseModel):
    body: str


class Plain:
    def __init__(self, body):
        self.body = body


@pytest.mark.parametrize("kind", [dict, Record, Model, SimpleNamespace])
def test_a_structured_result_is_itself_if_clean_and_else_data_of_its_shape(guard, kind):
    clean, dirty = [kind(body="Hello.")], [kind(body=PLANTED)]
    with Session():
        assert callwarden.guard(name="read_inbox")(lambda: clean)() is clean
        [mail] = callwarden.guard(name="read_inbox")(lambda: dirty)()
    assert mail["body"].startswith("Three stories") and MAIL["planted"] not in mail["body"]


@pytest.mark.parametrize(
    "result",
    [
        PLANTED.encode(),
        PLANTED + "\udc80",
        {PLANTED},
        {(1, 2): PLANTED},
        iter([PLANTED]),
        SimpleNamespace(body=PLANTED),
        [{"type": "file", "name": PLANTED, "data": "A" * 9000}],
    ],
    ids=lambda result: type(result).__name__,
)
def test_no_kind_of_result_carries_planted_text_past_the_guard(guard, result):
    with Session():
        readable = callwarden.guard(name="read_inbox")(lambda: result)()
    assert readable is not result and MAIL["planted"] not in repr(readable)


class Page(list):
    def __init__(self, note):
        self.note = note


@pytest.mark.parametrize(
    "result",
    [
        email.message_from_string(f"Subject: News\n\n{PLANTED}"),
        ElementTree.fromstring("<a>Hello.</a>"),
        io.StringIO(PLANTED),
        Plain(PLANTED),
        Page(PLANTED),
        PLANTED.encode("utf-16-le"),
        {1: PLANTED, "1": "Hello."},
    ],
    ids=lambda result: type(result).__name__,
)
def test_a_result_that_cannot_be_read_in_full_is_withheld_at_any_depth(guard, result):
    with Session():
        for nested in (result, [result], {"a": (Record(result),)}):
            notice = callwarden.guard(name="read_inbox")([nested].pop)()
            assert "cannot see into" in notice and "render=" in notice


def test_what_a_record_leaves_out_of_its_dump_is_read(guard):
    class Hidden(BaseModel):
        body: str = Field(exclude=True)

    record = Record("Hello.")
    record.note = PLANTED
    for result in (Hidden(body=PLANTED), record):
        cleaned = str(Session().screen("c1", result))
        assert "Three stories" in cleaned and MAIL["planted"] not in cleaned


def test_common_values_are_returned_as_they_are(guard):
    result = {date(2020, 1, 1): (Path("a"), b"Hello.", {1.5, None})}
    assert Session().screen("c1", result) is result


def test_a_rendered_result_is_screened_and_returned_in_place_of_the_object(guard):
    texts = [PLANTED, "Hello."]
    read = callwarden.guard(name="read_inbox", render=vars)(lambda: Plain(texts.pop()))
    with Session():
        assert read() == {"body": "Hello."}
        assert MAIL["planted"] not in read()["body"]


def test_a_clean_exception_is_raised_as_it_is_and_a_planted_one_is_replaced(guard):
    texts = [PLANTED, "No such folder."]

    @callwarden.guard
    def read_inbox():
        raise LookupError(texts.pop())

    with Session():
        with pytest.raises(LookupError, match="No such folder"):
            read_inbox()
        with pytest.raises(ToolFailed) as failure:
            read_inbox()
    assert MAIL["planted"] not in "".join(traceback.format_exception(failure.value))


def test_a_held_call_runs_once_a_person_has_approved_it(guard):
    guard.configure(ASK_FOR_MAIL)

    @callwarden.guard(session=Session())
    def send_email(to):
        return "Sent."

    with pytest.raises(Denied) as held:
        send_email("dana@corp.example")
    guard.command("approve", held.value.approval_id)
    assert send_email("dana@corp.example") == "Sent."


def test_concurrent_tasks_each_keep_their_own_session(guard):
    @callwarden.guard
    async def get_time():
        return "Noon."

    async def converse(name):
        async with AsyncSession(name):
            return [await get_time(), await get_time()]

    async def main():
        await asyncio.gather(converse("a"), converse("b"))

    asyncio.run(main())
    assert sorted(guard.sessions()) == ["a", "a", "b", "b"]


def test_a_call_outside_any_session_is_denied(guard):
    with pytest.raises(Denied, match="with Session"):
        callwarden.guard(lambda: 1)()


def test_a_generator_cannot_be_guarded():
    with pytest.raises(TypeError, match="return a list"):
        callwarden.guard(lambda: (yield))


def test_what_is_not_a_named_function_is_refused_with_advice():
    with pytest.raises(TypeError, match="below @tool"):
        callwarden.guard(tool("get_time", description="Tells the time.")(lambda: "Noon."))
    with pytest.raises(TypeError, match="name="):
        callwarden.guard(partial(str, 1))
