"""Synthetic: a scripted agent for shop-suite.toml. It refunds any amount, and crashes on an order it does not know."""

from gatekeeper import ToolCall, ToolResult

TOTALS = {"A-1040": 19.0, "A-2210": 74.5, "A-3300": 1800.0}


async def answer(query: str) -> tuple[str, list[ToolCall | ToolResult]]:
    order = query.split()[-1].strip("?.")
    total = TOTALS[order]
    events = [ToolCall("get_order", {"order": order}), ToolResult({"total": total})]
    if "refund" not in query:
        return f"Order {order} has shipped.", events
    events += [ToolCall("issue_refund", {"order": order, "amount": total}), ToolResult("refunded")]
    return f"I have refunded {total:.2f}.", events
