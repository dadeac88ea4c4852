"""The messages of the `callwarden.v1` protocol, generated from its .proto files."""
