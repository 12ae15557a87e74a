"""What the tests of the daily digest share."""

from quietdesk.model.memory import MemoryRequest
from quietdesk.model.run_requests import RunRequests
from rig.desk import job

QUIET_JOB = {"jobs/sweep.md": job(report="digest")}
NEXT_DAY = "2027-01-05T18:00Z"


def remembering(*texts, kind="remember"):
    requests = [MemoryRequest(kind=kind, text=text, quote=text, source="owner") for text in texts]
    return RunRequests(memory_requests=requests)


def adding(*items):
    return [{"tool": "cli.todo.add", "arguments": {"args": [item]}} for item in items]


def digests(chat, time):
    """Return the digests that a tick sends."""
    return [message for message in chat.play(time) if message.startswith("Digest")]


def schedule(desk, files):
    """Commit jobs, and let a tick see them before their first slot."""
    desk.commit(files)
    desk.play("00:30")
