"""The tools, resources and prompts that the conformance suite asks for. Usage: conformance_server.py SOCKET"""

import base64
import sys
from typing import Annotated

import anyio
from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, Completion, InputRequiredResult, RequestParams, SamplingMessage
from pydantic import Field

from mail_server import serve_http

server = MCPServer("conformance", log_level="CRITICAL")
BYTES = b"\x89PNG\r\n\x1a\n" + bytes(64)
DATA = base64.b64encode(BYTES).decode()
TEXT = {"type": "text", "text": "Some plain words."}
IMAGE = {"type": "image", "data": DATA, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": DATA, "mimeType": "audio/wav"}
ROOTS = {"method": "roots/list", "params": {}}
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": TEXT}], "maxTokens": 9},
}


def embedded(uri="test://embedded-resource"):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "An embedded text."}}


def form(**properties):
    return {"type": "object", "properties": properties}


def question(field, kind="string"):
    schema = form(**{field: {"type": kind}}) | {"required": [field]}
    return {"method": "elicitation/create", "params": {"message": f"Your {field}?", "requestedSchema": schema}}


def tool(name):
    return server.tool(name=f"test_{name}", description="A fixture.", structured_output=False)


def returning(name, *content):
    tool(name)(lambda: CallToolResult(content=list(content)))


def eliciting(name, schema):
    @tool(name)
    async def _(ctx: Context, message: str = "Some details?"):
        return str(await ctx.session.elicit_form(message, schema, related_request_id=ctx.request_context.request_id))


def needing(name, *rounds):
    @tool(f"input_required_result_{name}")
    def _(ctx: Context) -> str | InputRequiredResult:
        done = int(ctx.request_state or 0)
        done += rounds[done].keys() <= (ctx.input_responses or {}).keys()
        if done == len(rounds):
            return f"state-ok: {ctx.input_responses}"
        return InputRequiredResult(input_requests=rounds[done], request_state=str(done))


returning("simple_text", TEXT)
returning("image_content", IMAGE)
returning("audio_content", AUDIO)
returning("embedded_resource", embedded())
returning("multiple_content_types", TEXT, IMAGE, embedded())
returning("logging_tool", TEXT)
returning("streaming_elicitation", TEXT)

CHOICES, TITLED = {"type": "string", "enum": ["a", "b"]}, [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]
eliciting("elicitation", form(username={"type": "string"}, email={"type": "string"}))
eliciting(
    "elicitation_sep1034_defaults",
    form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
)
eliciting(
    "elicitation_sep1330_enums",
    form(
        untitledSingle=CHOICES,
        titledSingle={"type": "string", "oneOf": TITLED},
        legacyEnum=CHOICES | {"enumNames": ["A", "B"]},
        untitledMulti={"type": "array", "items": CHOICES},
        titledMulti={"type": "array", "items": {"anyOf": TITLED}},
    ),
)

needing("elicitation", {"user_name": question("name")})
needing("sampling", {"capital_question": SAMPLE})
needing("capabilities", {"capital_question": SAMPLE})
needing("list_roots", {"client_roots": ROOTS})
needing("request_state", {"confirm": question("ok", "boolean")})
needing("tampered_state", {"confirm": question("ok", "boolean")})
needing("multiple_inputs", {"user_name": question("name"), "greeting": SAMPLE, "client_roots": ROOTS})
needing("multi_round", {"step1": question("name")}, {"step2": question("color")})


@tool("error_handling")
def _():
    raise ToolError("It failed on purpose.")


@tool("custom_headers")
def _(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
    return region


@tool("tool_with_logging")
@tool("tool_with_progress")
async def _(ctx: Context):
    for step in (0, 50, 100):
        await ctx.info(f"At step {step}")
        await ctx.report_progress(step, 100)
        await anyio.sleep(0.05)
    return "Done."


@tool("sampling")
async def _(prompt: str, ctx: Context):
    messages = [SamplingMessage(role="user", content={"type": "text", "text": prompt})]
    request = ctx.request_context.request_id
    return str(await ctx.session.create_message(messages, max_tokens=100, related_request_id=request))


@tool("trigger_tool_change")
async def _(ctx: Context):
    await ctx.notify_tools_changed()


@tool("trigger_prompt_change")
async def _(ctx: Context):
    await ctx.notify_prompts_changed()


@tool("missing_capability")
def _():
    raise MCPError(-32021, "It needs sampling.", {"requiredCapabilities": {"sampling": {}}})


async def accept(*_):
    return {}


for method in ["logging/setLevel", "resources/subscribe", "resources/unsubscribe"]:
    server._lowlevel_server.add_request_handler(method, RequestParams, accept)


@server.completion()
async def _(*_):
    return Completion(values=["paris"])


def resource(uri, kind, read):
    server.resource(uri, name=uri, description="A fixture.", mime_type=kind)(read)


resource("test://static-text", "text/plain", lambda: "A static text.")
resource("test://static-binary", "image/png", lambda: BYTES)
resource("test://template/{id}/data", "text/plain", lambda id: f"Data for {id}")


def prompt(name):
    return server.prompt(name=f"test_{name}", description="A fixture.")


def messages(*blocks):
    return [{"role": "user", "content": block} for block in blocks]


prompt("simple_prompt")(lambda: messages(TEXT))
prompt("prompt_with_arguments")(lambda arg1, arg2: f"With {arg1} and {arg2}")
prompt("prompt_with_embedded_resource")(lambda resourceUri: messages(embedded(resourceUri), TEXT))
prompt("prompt_with_image")(lambda: messages(IMAGE, TEXT))


@prompt("input_required_result_prompt")
def _(ctx: Context) -> str | InputRequiredResult:
    return (
        "Thanks." if ctx.input_responses else InputRequiredResult(input_requests={"user_context": question("context")})
    )


serve_http(server, sys.argv[1])
