"""A server with no SDK. It keeps every byte that it gets in the file given, and does as each request says."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

out, stubborn = sys.stdout.buffer, False
with Path(sys.argv[1]).open("wb", buffering=0) as log:
    for line in sys.stdin.buffer:
        log.write(line)
        message = json.loads(line) if line.strip() else {}
        params = message.get("params", {})
        order = params.get("_meta", {})
        result = {"content": [{"type": "text", "text": order.get("text", "done") * order.get("times", 1)}]}
        if order.get("stubborn"):
            stubborn = signal.signal(signal.SIGTERM, signal.SIG_IGN) is not None
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            result = {"pids": [os.getpid(), child.pid]}
        if "exit" in order:
            sys.exit(order["exit"])
        sys.stderr.write(order.get("stderr", ""))
        if "write" in order:
            out.write(order["write"].encode())
        elif "id" in message and "method" in message:
            out.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode() + b"\n")
        out.flush()
if stubborn:
    time.sleep(60)
