from callwarden.v1 import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SetUpRequest(_message.Message):
    __slots__ = ("session", "setup")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    session: str
    setup: _event_pb2.Setup
    def __init__(self, session: _Optional[str] = ..., setup: _Optional[_Union[_event_pb2.Setup, _Mapping]] = ...) -> None: ...

class SetUpResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReportMessageRequest(_message.Message):
    __slots__ = ("session", "message")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    session: str
    message: _event_pb2.Message
    def __init__(self, session: _Optional[str] = ..., message: _Optional[_Union[_event_pb2.Message, _Mapping]] = ...) -> None: ...

class ReportToolsRequest(_message.Message):
    __slots__ = ("session", "tools")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    session: str
    tools: _containers.RepeatedCompositeFieldContainer[_event_pb2.Tool]
    def __init__(self, session: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[_event_pb2.Tool, _Mapping]]] = ...) -> None: ...

class CheckCallRequest(_message.Message):
    __slots__ = ("session", "call", "wait_ms", "traceparent")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    WAIT_MS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    session: str
    call: _event_pb2.Call
    wait_ms: int
    traceparent: str
    def __init__(self, session: _Optional[str] = ..., call: _Optional[_Union[_event_pb2.Call, _Mapping]] = ..., wait_ms: _Optional[int] = ..., traceparent: _Optional[str] = ...) -> None: ...

class CheckResultRequest(_message.Message):
    __slots__ = ("session", "result")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    session: str
    result: _event_pb2.ToolResult
    def __init__(self, session: _Optional[str] = ..., result: _Optional[_Union[_event_pb2.ToolResult, _Mapping]] = ...) -> None: ...

class ExchangeRequest(_message.Message):
    __slots__ = ("tag", "set_up", "message", "tools", "call", "result")
    TAG_FIELD_NUMBER: _ClassVar[int]
    SET_UP_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    tag: int
    set_up: SetUpRequest
    message: ReportMessageRequest
    tools: ReportToolsRequest
    call: CheckCallRequest
    result: CheckResultRequest
    def __init__(self, tag: _Optional[int] = ..., set_up: _Optional[_Union[SetUpRequest, _Mapping]] = ..., message: _Optional[_Union[ReportMessageRequest, _Mapping]] = ..., tools: _Optional[_Union[ReportToolsRequest, _Mapping]] = ..., call: _Optional[_Union[CheckCallRequest, _Mapping]] = ..., result: _Optional[_Union[CheckResultRequest, _Mapping]] = ...) -> None: ...

class ExchangeResponse(_message.Message):
    __slots__ = ("tag", "set_up", "message", "tools", "call", "result", "error")
    TAG_FIELD_NUMBER: _ClassVar[int]
    SET_UP_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    tag: int
    set_up: SetUpResponse
    message: _event_pb2.Screening
    tools: _event_pb2.ToolScreening
    call: _event_pb2.Decision
    result: _event_pb2.Screening
    error: str
    def __init__(self, tag: _Optional[int] = ..., set_up: _Optional[_Union[SetUpResponse, _Mapping]] = ..., message: _Optional[_Union[_event_pb2.Screening, _Mapping]] = ..., tools: _Optional[_Union[_event_pb2.ToolScreening, _Mapping]] = ..., call: _Optional[_Union[_event_pb2.Decision, _Mapping]] = ..., result: _Optional[_Union[_event_pb2.Screening, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...
