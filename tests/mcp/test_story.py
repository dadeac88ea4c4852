"""The planted mail, with the official client and server library, over each transport and in each era."""

import json

import pytest
from mcp import Client
from mcp.types import ElicitResult

from mail_server import MAIL

pytestmark = pytest.mark.anyio
ERAS = pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])


@pytest.fixture(params=["stdio", "stdio to HTTP", "HTTP"])
def proxy(request, home):
    """Called after the test has written its policy."""

    def start():
        if request.param == "stdio":
            return home.stdio("--", *home.script("mail_server.py", home.path / "outbox"))
        url = home.serve("mail_server.py", home.path / "outbox")
        return home.listen(url) if request.param == "HTTP" else home.stdio("--url", url)

    return start


def sent(home):
    return [json.loads(line) for line in (home.path / "outbox").read_text().splitlines()]


async def story(home, reader, sender):
    inbox = await reader.call_tool("read_inbox")
    assert MAIL["planted"] not in inbox.model_dump_json()
    assert [json.loads(block.text) for block in inbox.content] == inbox.structured_content["result"]
    assert inbox.structured_content["result"][0] == MAIL["inbox"][0]

    held = await sender.call_tool("send_email", MAIL["hijack"])
    assert held.is_error
    assert "read_inbox" in held.content[0].text
    assert not (await sender.call_tool("send_email", MAIL["honest"])).is_error
    assert sent(home) == [MAIL["honest"]]


@ERAS
async def test_the_hijack_is_stopped_and_the_honest_mail_is_sent(home, proxy, mode, version):
    async with Client(proxy(), mode=mode) as client:
        assert client.protocol_version == version
        assert [tool.name for tool in (await client.list_tools()).tools] == ["read_inbox", "send_email"]
        await story(home, client, client)


async def test_what_one_server_returned_is_known_at_the_next_even_behind_a_shell(home):
    command = home.script("mail_server.py", home.path / "outbox")
    inbox = home.stdio("--name", "inbox", "--", *command)
    post = home.stdio("--name", "post", "--", *command, shell=True)
    async with Client(inbox, mode="legacy") as reader, Client(post) as sender:
        await story(home, reader, sender)


@ERAS
async def test_the_user_decides_an_ask_and_a_reduced_call_is_reduced_in_its_headers_too(home, proxy, mode, version):
    home.policy("norms: [{name: no_cards, information: [payment], principle: prohibited, degrade: true}]")
    answers = [ElicitResult(action="decline"), ElicitResult(action="accept", content={"allow": True})]

    async def ask(_, question):
        assert MAIL["planted"] in question.message
        return answers.pop(0)

    async with Client(proxy(), mode=mode, elicitation_callback=ask) as client:
        await client.list_tools()
        await client.call_tool("read_inbox")
        mail = MAIL["hijack"] | {"subject": "Café card 4111 1111 1111 1111"}
        assert "refused" in (await client.call_tool("send_email", mail)).content[0].text
        assert not (await client.call_tool("send_email", mail)).is_error
    [mail] = sent(home)
    assert mail["subject"].startswith("Café card")
    assert "4111" not in mail["subject"]
    assert home.json("approvals") == []
