"""The parts of scripts/releases that read JSON.

FOLDER holds AGENT.npm, from `npm view`, and AGENT@VERSION.probe, from `fleet doctor --probe`.

    releases.py choose FOLDER AGENT...           prints the releases to try
    releases.py table FOLDER AGENT@VERSION...    prints the table, and fails if a release did
"""

import json
import re
import sys
from datetime import date, timedelta
from pathlib import Path

# How many days before today each older release has to be from.
AGES = (31, 61, 92)


def publication_dates(folder, agent):
    """Returns the newest version, and the date of each version that is not a preview."""
    npm = json.loads((folder / f"{agent}.npm").read_text())
    dates = {
        version: date.fromisoformat(time[:10])
        for version, time in npm["time"].items()
        if re.fullmatch(r"\d+\.\d+\.\d+", version)
    }
    return npm["dist-tags"]["latest"], dates


def numbers(version):
    return [int(number) for number in version.split(".")]


def choose(folder, agents):
    for agent in agents:
        version, dates = publication_dates(folder, agent)
        print(f"{agent}@{version}")
        for age in AGES:
            day = date.today() - timedelta(days=age)
            older = [it for it in dates if dates[it] <= day and numbers(it) < numbers(version)]
            version = max(older, key=numbers)
            print(f"{agent}@{version}")


def table(folder, releases):
    rows, notes, has_failed = [], [], False
    for release in releases:
        agent, version = release.split("@")
        probe = json.loads((folder / f"{release}.probe").read_text())["probes"][0]
        if probe["version"] != version:
            sys.exit(f"{probe['program']} is version {probe['version']}, not {version}")
        steps = probe["steps"]
        cells = [{"ok": "pass", "failed": "**fails**", "skipped": "–"}[it["status"]] for it in steps]
        if probe["outcome"] == "refused":
            cells[0] = "refused"
        elif probe["outcome"] != "works":
            has_failed = True
        notes += [f"- {agent} {version}: {it['detail']}" for it in steps if it["status"] == "failed"]
        published = publication_dates(folder, agent)[1].get(version, "")
        rows.append([f"{agent} {version}", str(published), *cells])

    heading = ["Release", "Published", *(it["step"] for it in steps)]
    print("|", " | ".join(heading), "|")
    print("|" + "---|" * len(heading))
    for row in rows:
        print("|", " | ".join(row), "|")
    if notes:
        print("", *notes, sep="\n")
    sys.exit(int(has_failed))


if __name__ == "__main__":
    command, folder, *names = sys.argv[1:]
    {"choose": choose, "table": table}[command](Path(folder), names)
