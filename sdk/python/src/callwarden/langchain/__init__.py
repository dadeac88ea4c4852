"""Guards LangChain agents and LangGraph tool nodes. Needs the extra `langchain`."""

from .middleware import GuardMiddleware

__all__ = ["GuardMiddleware"]
