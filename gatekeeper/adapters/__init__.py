"""A policy inside an agent framework. Each module needs its framework's package, which is an extra.

The session and the caller are the adapter's setting, or else those of `with guard.session(...)`. An approval is for one
run of a tool: a retry cannot pause, so its ask goes to the guard's callback, and with a store a second resume of the
call is blocked. If an adapter fails, the tool does not run or its result is not shown.
"""
