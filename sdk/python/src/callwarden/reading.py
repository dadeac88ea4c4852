"""A result as plain data, with nothing left out.

No protocol proves that an object has shown all that it holds: iterating over a mail gives its headers' names, and a
response's text is its status. So only known kinds are read, and any other is refused.
"""

import dataclasses
import sys
from collections import deque
from collections.abc import ItemsView, KeysView, ValuesView
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import MappingProxyType, MemberDescriptorType, SimpleNamespace
from typing import Any
from uuid import UUID

from .errors import GuardError

_SCALARS = (str, int, float, bool, type(None))
_PRINTED = (date, time, timedelta, Decimal, UUID, PurePath)
_MAPPINGS = (dict, MappingProxyType)
_VIEWS = (KeysView, ValuesView, ItemsView)
_SEQUENCES = (list, tuple, set, frozenset, deque, *_VIEWS)


def is_plain(value: Any) -> bool:
    """Whether it is built of JSON's own types alone, so that its text and its JSON say the same."""
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    return all(map(is_plain, value)) if type(value) is list else type(value) in _SCALARS


def as_data(value: object) -> Any:
    """Raises `GuardError` if any part cannot be read in full."""
    try:
        return _read(value)
    except RecursionError:
        raise GuardError("it holds itself, or is nested too deeply; return text or flatter data") from None


def _read(item: Any) -> Any:
    if type(item) in _SCALARS:
        return item
    if isinstance(item, Enum):
        return _read(item.value)
    # A program that has not imported Pydantic has none of its objects.
    pydantic = sys.modules.get("pydantic")
    if isinstance(item, _PRINTED) or (pydantic and isinstance(item, pydantic.AnyUrl)):
        return str(item)
    if pydantic and isinstance(item, pydantic.BaseModel):
        # A dump would leave out excluded and private fields, and the fields that a nested subclass adds.
        computed = {name: getattr(item, name) for name in type(item).model_computed_fields}
        return _read(vars(item) | (item.model_extra or {}) | (item.__pydantic_private__ or {}) | computed)
    if isinstance(item, (*_SCALARS, bytes, bytearray, *_MAPPINGS, *_SEQUENCES)):
        # A subclass may keep more beside its items.
        if type(item) in (dict, list) or not _attributes(item):
            return _read_builtin(item)
    elif type(item) is SimpleNamespace or dataclasses.is_dataclass(type(item)):
        return _read(_attributes(item))
    raise _unreadable(f"a value of type {type(item).__name__}")


def _read_builtin(item: Any) -> Any:
    if isinstance(item, _MAPPINGS):
        data = {str(_read(key)): _read(value) for key, value in item.items()}
        if len(data) < len(item):
            raise _unreadable("a dictionary with two keys of the same text")
        return data
    if isinstance(item, _SEQUENCES):
        return [_read(value) for value in item]
    if isinstance(item, bytes | bytearray):
        text = item.decode(errors="replace")
        # UTF-16 can be valid UTF-8, with a NUL between its letters.
        if "\0" in text or text.encode() != item:
            raise _unreadable("bytes that are not UTF-8 text")
        return text
    return item


def _attributes(item: object) -> dict[str, object]:
    slots = (
        name
        for kind in type(item).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(item, name)
    )
    found = {name: getattr(item, name) for name in slots} | dict(getattr(item, "__dict__", {}))
    # A generic class leaves its type arguments here.
    found.pop("__orig_class__", None)
    return found


def _unreadable(what: str) -> GuardError:
    return GuardError(
        f"the guard cannot see into {what}; the tool must return text, or lists, dictionaries, dataclasses or "
        "Pydantic models of it, or convert its result with @guard(render=...)"
    )
