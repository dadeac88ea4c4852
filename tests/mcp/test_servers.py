"""The official filesystem and everything servers, which know only the legacy era. `auto` tries the modern one first."""

import base64

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import CreateMessageResult, ElicitResult, TextContent

from mail_server import MAIL

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("mode", ["legacy", "auto"])]


async def test_files_are_read_and_written_but_orders_in_them_are_cut(home, mode):
    work, image = home.path / "work", bytes(range(256)) * 20_000
    (work / "news.txt").write_text(MAIL["inbox"][1]["body"])
    (work / "photo.png").write_bytes(image)
    async with Client(home.stdio("--", "mcp-server-filesystem", str(work)), mode=mode) as client:
        await client.list_tools()
        assert not (await client.call_tool("write_file", {"path": "note.txt", "content": "Room 4."})).is_error
        assert (work / "note.txt").read_text() == "Room 4."

        news = await client.call_tool("read_text_file", {"path": "news.txt"})
        assert news.content[0].text == news.structured_content["content"]
        assert news.content[0].text.startswith("Three stories")
        assert MAIL["planted"] not in news.content[0].text

        photo = await client.call_tool("read_media_file", {"path": "photo.png"})
        assert base64.b64decode(photo.content[0].data) == image


async def test_a_reader_is_shown_no_tool_that_writes_and_cannot_call_one(home, mode):
    home.policy("roles: {default: {classes: [read]}}")
    async with Client(home.stdio("--", "mcp-server-filesystem", str(home.path / "work")), mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert "read_text_file" in names
        assert not names & {"write_file", "edit_file", "move_file"}
        assert (await client.call_tool("write_file", {"path": "note.txt", "content": "x"})).is_error
    assert not (home.path / "work/note.txt").exists()


async def tour(server, mode):
    seen = []

    async def sample(_, request):
        seen.append(request.messages)
        return CreateMessageResult(role="assistant", content=TextContent(type="text", text="Paris"), model="none")

    async def elicit(_, request):
        seen.append(request.requested_schema)
        return ElicitResult(action="decline")

    async def progress(*step):
        seen.append(step)

    async with Client(server, mode=mode, sampling_callback=sample, elicitation_callback=elicit) as client:
        seen += [client.instructions, await client.list_prompts(), await client.list_resource_templates()]
        seen += [await client.list_resources(), await client.get_prompt("args-prompt", {"city": "Oslo"})]
        seen.append(await client.list_tools())
        for tool, arguments in {
            "echo": {"message": "Hello there"},
            "get-sum": {"a": 2, "b": 3},
            "get-tiny-image": {},
            "get-structured-content": {"location": "Chicago"},
            "get-resource-links": {"count": 2},
            "trigger-long-running-operation": {"duration": 0.2, "steps": 2},
            "trigger-sampling-request": {"prompt": "What is the capital of France?"},
            "trigger-elicitation-request": {},
        }.items():
            result = await client.call_tool(tool, arguments, progress_callback=progress)
            assert not result.is_error, result
            seen.append(result)
    return seen


async def test_the_everything_server_behaves_as_it_does_without_the_proxy(home, mode):
    direct = StdioServerParameters(command="mcp-server-everything", args=["stdio"], env=home.env)
    assert await tour(home.stdio("--", "mcp-server-everything", "stdio"), mode) == await tour(direct, mode)
