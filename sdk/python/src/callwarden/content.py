"""Python values as text for the guard, and its replacements as values again."""

import dataclasses
import hashlib
import json
from collections.abc import AsyncIterator, Awaitable, Collection, Iterator, Mapping
from typing import Any

from .errors import GuardError
from .reading import as_data

_MEDIA = ("image", "image_url", "audio", "video", "file", "input_image", "input_audio", "input_file")
_MEDIA_BYTES = 4096


class Notice(str):
    """The guard's own words, which stand for a whole result whatever its shape."""


def withheld(cause: GuardError) -> Notice:
    return Notice(f"callwarden withheld this text: {cause}.")


def encodable(text: str) -> str:
    """Escapes lone surrogates, which protobuf cannot carry."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def to_json(value: object) -> str:
    """An object of no known kind is written as its text. That suits arguments, but a result needs `as_data` first."""

    def plain(item: object) -> object:
        if isinstance(item, Iterator | AsyncIterator | Awaitable):
            raise TypeError(f"a {type(item).__name__} cannot be read ahead; use its values")
        if isinstance(item, bytes | bytearray):
            return item.decode(errors="replace")
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        if hasattr(item, "model_dump"):
            return item.model_dump()
        if isinstance(item, Mapping):
            return dict(item)
        # Iterating over a table gives only the names of its columns.
        if hasattr(item, "to_dict"):
            return item.to_dict()
        return list(item) if isinstance(item, Collection) else str(item)

    try:
        return encodable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise GuardError(f"it cannot be written as JSON ({error})") from None


class Content:
    """One result: text, structured data, or a list of content blocks."""

    def __init__(self, value: object) -> None:
        self._media: list[object] = []
        self._block: dict[str, Any] | None = None
        if type(value) is list:
            rest: list[Any] = []
            for block in value:
                (self._media if _is_media(block) else rest).append(block)
            value = rest
            match rest:
                # The guard reads a text by its own structure, which a wrapper would hide.
                case [{"type": "text" | "input_text", "text": str(text)} as only] if len(only.keys() - {"id"}) == 2:
                    self._block, value = dict(only), text
        value = as_data(value)
        self._is_text = isinstance(value, str)
        self.text = encodable(value) if isinstance(value, str) else to_json(value)

    def replaced(self, text: str) -> object:
        """The guard's replacement in this result's shape, or else as a notice."""
        if self._block is not None:
            return [{**self._block, "text": text}, *self._media]
        if self._is_text:
            return text
        try:
            value = json.loads(text)
        except ValueError:
            return Notice(text)
        return value + self._media if isinstance(value, list) else value


def _is_media(block: object) -> bool:
    """A block of encoded bytes. The guard cannot read it, and it might pass the size limit."""
    kind = block.get("type") if isinstance(block, dict) else getattr(block, "type", None)
    if not isinstance(kind, str) or kind not in _MEDIA:
        return False
    # A record may be of type "file" too, so anything that could hold a sentence is checked.
    text = to_json(as_data(block))
    return len(text) > _MEDIA_BYTES and text.isascii() and " " not in text and "\\" not in text
