"""Guards agents of the OpenAI Agents SDK. Needs the extra `openai-agents`."""

from .runner import GuardedRunner

__all__ = ["GuardedRunner"]
