"""A real MCP server. Each tool's body notes in the file given as the argument that it ran."""

import json
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import EmbeddedResource, InputRequiredResult, TextResourceContents
from pydantic import BaseModel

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
async def refund(amount: int) -> str:
    ran("refund", amount)
    await anyio.sleep(amount % 3 / 100)
    return f"refunded {amount}"


@server.tool()
def wipe() -> str:
    ran("wipe")
    return "wiped"


@server.tool()
def say(text: str) -> str:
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


server.run()
