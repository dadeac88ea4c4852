"""What the Dockerfile gives every container."""

import re
import shlex

from machine import DEPLOY

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def instruction(name):
    """The last one, which is that of the full image."""
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1]


UID = int(instruction("USER").split(":")[0])
ENV = dict(pair.split("=") for pair in shlex.split(instruction("ENV")))
ENTRYPOINT, CMD, HEALTH = (re.findall(r'"(.*?)"', instruction(name)) for name in ["ENTRYPOINT", "CMD", "HEALTHCHECK"])
