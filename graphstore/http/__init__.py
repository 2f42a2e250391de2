"""A store over HTTP: MemoFS's JSON-RPC and MCP, behind one guard."""

from graphstore.http.app import create_app

__all__ = ["create_app"]
