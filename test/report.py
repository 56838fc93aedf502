"""Checks what transom-report makes of a trace of rma/observed on two ranks: report.py TOOL FOLDER"""

import html.parser
import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

TOOL, FOLDER = sys.argv[1:]
NAME = '<b>"caf\u00e9" & \\ \ufffd\n</b>, a name of two pieces'
SITE = r"observed\.c:\d+"
HAS_SITES = Path(FOLDER, "rank-0.trace").read_bytes()[8] >= 2


def report(*arguments, status=0):
    done = subprocess.run([TOOL, *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == status or (status is None and done.returncode in (0, 1)), done
    return done.stdout + done.stderr


def has(pattern, text):
    assert re.search(pattern, text, re.MULTILINE), (pattern, text)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.texts.append(data.strip())


summary = report(FOLDER, "--html", "page.html", "--timeline=timeline.json")
assert "Incomplete" not in summary, summary
has(r"^2 ranks, 11 operations", summary)
has(r"^  10 +10 B .* frames$", summary)
has(r"^  1 +64 KiB .* direct$", summary)
has(r"^  [0-9.]+ s +0 +1 +fence +" + re.escape(NAME.replace("\n", r"\x0a")) + (" +" + SITE if HAS_SITES else "") + "$", summary)

page = Page("page.html")
assert NAME in page.texts and "origin 1, target 0: 64 KiB" in page.texts, page.texts
assert not page.tags & {"b", "script", "src", "href"}, page.tags
has(r"^waiting rank 0, awaited rank 1: [0-9.]+ s$", "\n".join(page.texts))

events = json.loads(Path("timeline.json").read_text(encoding="utf-8"))["traceEvents"]
puts = [event["args"] for event in events if event["name"] == "put"]
assert all(bool(re.fullmatch(SITE, put.pop("site", ""))) == HAS_SITES for put in puts), puts
assert puts == 10 * [{"target": 0, "bytes": 1, "route": "frames", "window": NAME}], puts
assert any(event["name"] == "wait: fence" and event["dur"] > 1e6 for event in events)

key = re.search(r"^  (0x\w+) +0 +1 +1 +1 ", report("--keys", FOLDER), re.MULTILINE)[1]
steps = re.findall(r"^  [0-9.]+ +(\d) +(\w+) +0 +(\d+)$", report("--key", key, FOLDER), re.MULTILINE)
assert ("1", "used", "65536") in steps and steps[0][:2] == ("0", "created") and steps[-1][:2] == ("0", "closed"), steps
has("no trace has the key 0x1;", report("--key", "1", FOLDER, status=1))

# What a full disk, a copy that was interrupted or a later version leaves.
shutil.rmtree("harmed", ignore_errors=True)
shutil.copytree(FOLDER, "harmed")
Path("harmed").chmod(0o700)
file = Path("harmed/rank-1.trace")
file.chmod(0o600)
whole = file.read_bytes()
for harmed, words in [
    (whole[:1000], "cut off or damaged for rank 1"),
    (whole[:50], "cut off within its header"),
    (b"", "cut off within its header"),
    (b"text" * 100, "not a trace"),
    (whole[:8] + b"\x63" + whole[9:], "version 99, needs a later"),
]:
    file.write_bytes(harmed)
    has(f"^Incomplete: .*{words}", report("harmed"))
file.write_bytes(whole[:24] + (10**18).to_bytes(8, "little") + whole[32:])
has("^Incomplete: .*earlier job is left out for rank 1", report("harmed"))
has("will not write over a trace", report("--html", str(file), "harmed", status=1))
generator = random.Random(1)
for _ in range(40):
    harmed = bytearray(whole)
    for _ in range(60):
        harmed[generator.randrange(12, 4000)] = generator.randrange(256)
    file.write_bytes(harmed)
    report("harmed", "--html", "page.html", "--timeline", "timeline.json", status=None)
    json.loads(Path("timeline.json").read_text(encoding="utf-8"))
has("has no \\*.trace", report(".", status=1))
