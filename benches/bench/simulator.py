"""Stands in for `fleet serve`: it confirms every task, and ends one turn of each once the file ~/go exists."""

import json
import sys
from pathlib import Path
from typing import Any

HOME = Path.home()


def send_update(task: int, position: dict[str, Any], events: list[dict[str, Any]]) -> None:
    after = position["cursor"]
    numbered = [[after + 1 + index, {"worker": [1, event]}] for index, event in enumerate(events)]
    position = {**position, "cursor": after + len(events)}
    update = {"task": task, "after": after, "position": position, "placed": None, "events": numbered, "logs": {}}
    print(json.dumps({"message": {"update": update}}), flush=True)


def main() -> None:
    print(f"FLEET-SERVES {sys.argv[1]}", flush=True)
    watched: dict[int, dict[str, Any]] = {}
    for line in sys.stdin:
        if line.strip():
            watch = json.loads(line)["message"]["watch"]
            watched[watch["task"]["id"]] = watch["position"]
            send_update(watch["task"]["id"], watch["position"], [])
            (HOME / "watched").write_text(str(len(watched)))
            continue
        # Home's heartbeat is answered with one.
        print(flush=True)
        if (HOME / "go").exists():
            (HOME / "go").unlink()
            started = {"turn_started": {"turn": 2, "answers": None}}
            ended = {"turn_ended": {"turn": 2, "ending": {"replied": "FLEET_WORKER_DONE: again"}, "background": None}}
            for task, position in watched.items():
                send_update(task, position, [started, ended])


main()
