"""A run under a guard that brings out each kind of record and verdict."""

from gatekeeper import Guard


def record_guarded_run(file, redact):
    answers = iter([True, {"amount": 10}, False])
    guard = Guard(
        "inputs/stateful.toml",
        ask=lambda request: next(answers),
        on_block="return",
        record=file,
        redact=redact,
        shadow="inputs/shadow.toml",
    )

    def use(tool, result="done", /, **arguments):
        guard.tool(lambda **_: result, name=tool)(**arguments)

    with guard.session("ticket"):
        guard.user_message("Write to ann@example.com about order 7.")
        use("get_order", {"status": "pending", "voucher": "CODE-12"}, order=7)
        for amount in (45, 50, 41, 46):
            use("refund", amount=amount)
        use("coupon", customer="007", percent=40)
        use("search", text="lamp")
        use("search", text="desk")
        use("mail", "sent to ann@example.com", to="ann@example.com")
        use("delete_account")
    guard.end_session("ticket")
