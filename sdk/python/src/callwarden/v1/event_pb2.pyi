from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Author(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    AUTHOR_UNSPECIFIED: _ClassVar[Author]
    AUTHOR_USER: _ClassVar[Author]
    AUTHOR_SYSTEM: _ClassVar[Author]
    AUTHOR_ASSISTANT: _ClassVar[Author]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ALLOW: _ClassVar[Verdict]
    VERDICT_DEGRADE: _ClassVar[Verdict]
    VERDICT_ASK: _ClassVar[Verdict]
    VERDICT_DENY: _ClassVar[Verdict]
AUTHOR_UNSPECIFIED: Author
AUTHOR_USER: Author
AUTHOR_SYSTEM: Author
AUTHOR_ASSISTANT: Author
VERDICT_UNSPECIFIED: Verdict
VERDICT_ALLOW: Verdict
VERDICT_DEGRADE: Verdict
VERDICT_ASK: Verdict
VERDICT_DENY: Verdict

class Setup(_message.Message):
    __slots__ = ("agent", "parent", "workspace", "context", "emergency")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    EMERGENCY_FIELD_NUMBER: _ClassVar[int]
    agent: str
    parent: str
    workspace: str
    context: str
    emergency: bool
    def __init__(self, agent: _Optional[str] = ..., parent: _Optional[str] = ..., workspace: _Optional[str] = ..., context: _Optional[str] = ..., emergency: bool = ...) -> None: ...

class Message(_message.Message):
    __slots__ = ("author", "text", "signature")
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    author: Author
    text: str
    signature: bytes
    def __init__(self, author: _Optional[_Union[Author, str]] = ..., text: _Optional[str] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Tool(_message.Message):
    __slots__ = ("name", "description", "schema_json", "destructive")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    DESTRUCTIVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    schema_json: str
    destructive: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., schema_json: _Optional[str] = ..., destructive: bool = ...) -> None: ...

class ToolList(_message.Message):
    __slots__ = ("tools",)
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    def __init__(self, tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("id", "tool", "arguments_json")
    ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    id: str
    tool: str
    arguments_json: str
    def __init__(self, id: _Optional[str] = ..., tool: _Optional[str] = ..., arguments_json: _Optional[str] = ...) -> None: ...

class ToolResult(_message.Message):
    __slots__ = ("call_id", "text", "is_error")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    IS_ERROR_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    text: str
    is_error: bool
    def __init__(self, call_id: _Optional[str] = ..., text: _Optional[str] = ..., is_error: bool = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("id", "verdict", "rule", "reason", "policy_version", "policy_digest", "arguments_json", "approval_id", "drop_results", "observed", "classes", "level", "full_audit", "findings", "question")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    POLICY_DIGEST_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    DROP_RESULTS_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    FULL_AUDIT_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    id: str
    verdict: Verdict
    rule: str
    reason: str
    policy_version: int
    policy_digest: str
    arguments_json: str
    approval_id: str
    drop_results: _containers.RepeatedScalarFieldContainer[str]
    observed: Verdict
    classes: _containers.RepeatedScalarFieldContainer[str]
    level: str
    full_audit: bool
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    question: str
    def __init__(self, id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., rule: _Optional[str] = ..., reason: _Optional[str] = ..., policy_version: _Optional[int] = ..., policy_digest: _Optional[str] = ..., arguments_json: _Optional[str] = ..., approval_id: _Optional[str] = ..., drop_results: _Optional[_Iterable[str]] = ..., observed: _Optional[_Union[Verdict, str]] = ..., classes: _Optional[_Iterable[str]] = ..., level: _Optional[str] = ..., full_audit: bool = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., question: _Optional[str] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("verdict", "rule", "reason")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    rule: str
    reason: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., rule: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class Screening(_message.Message):
    __slots__ = ("replacement", "planted", "drop_results")
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    PLANTED_FIELD_NUMBER: _ClassVar[int]
    DROP_RESULTS_FIELD_NUMBER: _ClassVar[int]
    replacement: str
    planted: _containers.RepeatedScalarFieldContainer[str]
    drop_results: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, replacement: _Optional[str] = ..., planted: _Optional[_Iterable[str]] = ..., drop_results: _Optional[_Iterable[str]] = ...) -> None: ...

class ToolScreening(_message.Message):
    __slots__ = ("held",)
    HELD_FIELD_NUMBER: _ClassVar[int]
    held: _containers.RepeatedCompositeFieldContainer[HeldTool]
    def __init__(self, held: _Optional[_Iterable[_Union[HeldTool, _Mapping]]] = ...) -> None: ...

class HeldTool(_message.Message):
    __slots__ = ("name", "rule", "reason")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    rule: str
    reason: str
    def __init__(self, name: _Optional[str] = ..., rule: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
