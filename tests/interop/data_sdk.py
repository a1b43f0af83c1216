"""Lists and calls each kind of tool of `onlooker data` with the official Python SDK.

Usage: data_sdk.py BINARY. Covers stdio and HTTP, each in both eras of the protocol.
"""

import asyncio
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

CONFIG = """
token = "sesame"

[sources]
shop.url = "sqlite:shop.db"
api.url = "http://127.0.0.1:PORT"
handbook.documents = ["refunds.md"]

[tools.get_customer]
kind = "query"
source = "shop"
description = "One customer."
sql = "SELECT name FROM customer WHERE id = :id"
params.id.type = "integer"

[tools.find_customer]
kind = "search"
source = "shop"
description = "Customers by name."
sql = "SELECT id, name FROM customer"
match = ["name"]

[tools.shop_sql]
kind = "sql"
source = "shop"
description = "Any question."
columns.customer = ["id"]

[tools.get_order]
kind = "http"
source = "api"
description = "One order."
get = { path = "order-{id}.json", fields = ["status"] }
params.id.type = "integer"

[tools.handbook]
kind = "documents"
source = "handbook"
description = "The handbook."
"""
CALLS: dict[str, tuple[dict[str, Any], list[list[Any]]]] = {
    "get_customer": ({"id": 1}, [["Guðrún"]]),
    "find_customer": ({"query": "gudrun"}, [[1, "Guðrún"]]),
    "shop_sql": ({"sql": "SELECT count(*) FROM customer"}, [[1]]),
    "get_order": ({"id": 7}, [["sent"]]),
    "list_handbook": ({}, [["refunds-md", "refunds.md", 1, None]]),
    "search_handbook": ({"words": "days"}, [["refunds-md", 1, "Five days."]]),
    "read_handbook": ({"id": "refunds-md"}, [[1, "Five days."]]),
}
ERAS = {"legacy": "2025-11-25", "auto": "2026-07-28"}


def furnish(home: Path) -> None:
    """Writes the sources, and serves the folder as the API."""
    with closing(sqlite3.connect(home / "shop.db")) as shop:
        shop.executescript("CREATE TABLE customer AS SELECT 1 AS id, 'Guðrún' AS name")
    (home / "refunds.md").write_text("Five days.")
    (home / "order-7.json").write_text('{"status": "sent", "card": "4111"}')
    api = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=home))
    threading.Thread(target=api.serve_forever, daemon=True).start()
    (home / "data.toml").write_text(CONFIG.replace("PORT", str(api.server_port)))


async def exercise(name: str, transport: Any, mode: str) -> None:
    async with Client(transport, mode=mode) as client:
        assert client.protocol_version == ERAS[mode], client.protocol_version
        assert {tool.name for tool in (await client.list_tools()).tools} == {*CALLS, "describe_shop_sql"}
        assert not (await client.call_tool("describe_shop_sql", {"about": "customer"})).is_error
        for tool, (arguments, rows) in CALLS.items():
            result = await client.call_tool(tool, arguments)
            assert not result.is_error and result.structured_content["rows"] == rows, result
        assert (await client.call_tool("shop_sql", {"sql": "DELETE FROM customer"})).is_error
    print(f"python sdk, {name}, {ERAS[mode]}: {len(CALLS)} tools answered")


async def main(binary: str, home: Path) -> None:
    furnish(home)
    arguments = ["data", "--config", str(home / "data.toml")]
    for mode in ERAS:
        await exercise("stdio", stdio_client(StdioServerParameters(command=binary, args=arguments)), mode)

    command = [binary, *arguments, "--listen", "127.0.0.1:0"]
    server = await asyncio.create_subprocess_exec(*command, env={}, stderr=subprocess.PIPE)
    try:
        assert server.stderr
        while not (
            url := re.search(r"listening on (\S+)", line := (await server.stderr.readline()).decode())
        ):
            assert line, "the server ended before it listened"
        for mode in ERAS:
            async with create_mcp_http_client(headers={"Authorization": "Bearer sesame"}) as http:
                await exercise("http", streamable_http_client(url[1], http_client=http), mode)
    finally:
        server.terminate()
    assert await server.wait() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(asyncio.wait_for(main(str(Path(sys.argv[1]).resolve()), Path(folder)), 180))
