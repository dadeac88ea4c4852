version: v2
clean: true
inputs:
  - directory: ../../proto
    paths:
      - ../../proto/callwarden/v1/guard.proto
      - ../../proto/callwarden/v1/event.proto
plugins:
  - local: protoc-gen-es
    out: src/generated
    opt: [target=ts, import_extension=js]
