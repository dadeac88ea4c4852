"""Writes the protocol's messages to src/callwarden/v1, or under the folder given. Run it after a .proto changes."""

import sys
from pathlib import Path

from grpc_tools import protoc

here = Path(__file__).resolve().parent
out = sys.argv[1] if len(sys.argv) > 1 else here / "src"
options = [f"--proto_path={here.parent.parent / 'proto'}", f"--python_out={out}", f"--pyi_out={out}"]
sys.exit(protoc.main(["protoc", *options, "callwarden/v1/event.proto", "callwarden/v1/guard.proto"]))
