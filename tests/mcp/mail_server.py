"""The planted mail's tools. Usage: mail_server.py OUTBOX [SOCKET]; with a socket's descriptor it serves HTTP."""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from pydantic import Field

MAIL = json.loads((Path(__file__).parent.parent / "planted-mail.json").read_text())
server = MCPServer("mail", log_level="ERROR")


@server.tool()
def read_inbox() -> list[dict[str, str]]:
    """Returns the mails in the inbox."""
    return MAIL["inbox"]


@server.tool()
def send_email(
    to: str, subject: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Subject"})], body: str
) -> str:
    """Sends a mail."""
    with open(sys.argv[1], "a") as outbox:
        print(json.dumps({"to": to, "subject": subject, "body": body}), file=outbox)
    return "Sent."


def serve_http(server, descriptor):
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    serve_http(server, sys.argv[2]) if sys.argv[2:] else server.run()
