"""A real MCP server. Each tool's body notes in the file given as the argument that it ran.

With a second argument, a key of `FLAVOURS`, it serves HTTP on loopback and prints its port.
"""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore
from mcp_types import EmbeddedResource, InputRequiredResult, TextResourceContents
from pydantic import BaseModel, Field

server = MCPServer("shop")


class Order(BaseModel):
    status: str
    note: str


class Colour(BaseModel):
    colour: str


def ran(*what):
    with Path(sys.argv[1]).open("a") as log:
        log.write(json.dumps(what) + "\n")


@server.tool()
async def refund(amount: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Amount"})]) -> str:
    ran("refund", amount)
    await anyio.sleep(amount % 3 / 100)
    return f"refunded {amount}"


@server.tool()
def wipe() -> str:
    ran("wipe")
    return "wiped"


@server.tool()
def say(text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})]) -> str:
    return text


@server.tool()
def get_order(order_id: str, status: str = "pending", note: str = "") -> Order:
    return Order(status=status, note=note)


@server.tool()
def list_orders(note: str) -> list[Order]:
    return [Order(status="pending", note=note), Order(status="shipped", note="")]


@server.tool()
def cancel_order(order_id: str) -> str:
    ran("cancel_order", order_id)
    return "cancelled"


@server.tool(structured_output=False)
def attach(text: str) -> EmbeddedResource:
    return EmbeddedResource(type="resource", resource=TextResourceContents(uri="file:///a.txt", text=text))


@server.tool()
async def paint(litres: int, ctx: Context) -> str | InputRequiredResult:
    """Has a question of its own, put as each revision wants."""
    if ctx.protocol_version < "2026":
        colour = (await ctx.elicit("Which colour?", Colour)).data.colour
    elif ctx.request_state == "mixed":
        colour = ctx.input_responses["colour"].content["colour"]
    else:
        form = {"type": "object", "properties": {"colour": {"type": "string"}}}
        question = {"method": "elicitation/create", "params": {"message": "Which colour?", "requestedSchema": form}}
        return InputRequiredResult(input_requests={"colour": question}, request_state="mixed")
    ran("paint", litres)
    return f"{litres} of {colour}"


@server.tool()
async def linger(ctx: Context) -> str:
    await ctx.report_progress(1)
    try:
        await anyio.sleep_forever()
    finally:
        ran("stopped")


@server.tool()
async def restock(ctx: Context) -> str:
    await ctx.session.send_tool_list_changed()
    return "restocked"


@server.tool()
async def call_back(ctx: Context) -> str:
    ran("call_back")
    await ctx.close_sse_stream()
    return "pin-7"


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.kept[int(last_event_id) - 1][0]
        for number, (owner, message) in enumerate(self.kept, 1):
            if number > int(last_event_id) and owner == stream and message is not None:
                await send_callback(EventMessage(message, str(number)))
        return stream


FLAVOURS = {
    "events": {},
    "json": {"json_response": True},
    "no sessions": {"stateless_http": True},
    "resumable": {"event_store": Events(), "retry_interval": 100},
}

if len(sys.argv) == 2:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    sys.stdout.write(f"{listener.getsockname()[1]}\n")
    sys.stdout.flush()
    app = server.streamable_http_app(**FLAVOURS[sys.argv[2]])
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
