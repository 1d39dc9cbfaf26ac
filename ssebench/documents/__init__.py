"""YAML, TOML and JSON files into typed values, with every problem tied to its file and line."""

from ssebench.documents.document import Document, InvalidDocument, Location, Model, ModelT, Problem
from ssebench.documents.limits import MAX_DEPTH, is_deeper
from ssebench.documents.readers import parse_json, parse_yaml, read_json, read_toml, read_yaml, spare_newer

__all__ = [
    "MAX_DEPTH",
    "Document",
    "InvalidDocument",
    "Location",
    "Model",
    "ModelT",
    "Problem",
    "is_deeper",
    "parse_json",
    "parse_yaml",
    "read_json",
    "read_toml",
    "read_yaml",
    "spare_newer",
]
