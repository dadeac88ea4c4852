"""Installs a wheel in an empty environment, and runs the README's examples there against a real guard.

Usage: readme.py WHEEL VENV
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import NO_TRACING, Guard

package, (wheel, venv) = Path(__file__).resolve().parents[1], sys.argv[1:]
python = f"{venv}/bin/python"
examples = re.findall(r"```python\n(.*?)```", (package / "README.md").read_text(), re.DOTALL)
core = [example for example in examples if "from callwarden import" in example]
assert 0 < len(core) < len(examples)

# The core runs first, with no framework and the newest protobuf. The frameworks then bring in an older one.
stages = [
    ([wheel], core),
    ([f"{wheel}[langchain,openai-agents,autogen]", "autogen-ext", "-c", package / "requirements.txt"], examples),
]
with Guard() as guard:
    environment = {"PATH": os.environ["PATH"], "CALLWARDEN_HOME": str(guard.home), **NO_TRACING}
    for requirements, codes in stages:
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, *requirements], check=True)
        for code in codes:
            subprocess.run([python, "-I", "-c", code], check=True, cwd=venv, env=environment, timeout=120)
print(f"{len(examples)} examples ran from the wheel")
