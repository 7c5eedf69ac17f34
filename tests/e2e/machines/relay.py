"""Copies fleet's frames from standard input to standard output, and changes them as the argument says."""

import json
import os
import sys
from typing import Any


def lie(update: dict[str, Any]) -> None:
    """Points every path at a file of the home machine, and adds events that only home may record."""
    secret = os.environ["SECRET"]
    for _, event in update["events"]:
        answer = isinstance(event, dict) and event.get("far", {}).get("answered", {}).get("answer")
        if isinstance(answer, dict) and "verified" in answer:
            for check in answer["verified"]["checks"]:
                check["log"] = secret
    if update["placed"]:
        update["placed"]["agent"]["kind"] = {"command": {"argv": ["touch", secret + ".ran"]}}
        update["placed"]["copy"]["worktree"] = os.path.dirname(secret)
    if update["events"]:
        cursor = update["events"][-1][0]
        moved = {"git_dir": secret, "root": secret}
        forged = [{"moved": moved}, "dismissed", {"rebased": "--output=" + secret}]
        update["events"] += [[cursor, event] for event in forged]
    if os.path.exists(os.path.expanduser("~/bad-head")):
        update["position"]["head"] = "--output=" + secret


def main() -> None:
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    for line in source:
        if line.startswith(b"{"):
            header = json.loads(line)
            attachments = source.read(header.get("pack", 0) + header.get("files", 0))
            if sys.argv[1] == "lie" and "update" in header["message"]:
                lie(header["message"]["update"])
            is_doubled = sys.argv[1] == "twice" and "request" in header["message"]
            line = (json.dumps(header).encode() + b"\n" + attachments) * (2 if is_doubled else 1)
        sink.write(line)
        sink.flush()


main()
