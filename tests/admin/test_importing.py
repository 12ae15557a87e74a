"""`quietdesk import`, from another assistant's folder to merged files."""

import json
import os
import re

import pytest

from quietdesk.admin import importing
from quietdesk.admin.check import check
from quietdesk.base.errors import DeskError
from quietdesk.deliver.deliveries import deliver
from quietdesk.ledger import memories
from quietdesk.ledger.chat_state import PendingCommand
from quietdesk.memory import facts
from quietdesk.model.chat import Address, MessageSubject
from quietdesk.model.report import Report
from quietdesk.services.forge import BODY_LIMIT
from rig import assistants
from rig.assistants import FOLDERS, SECRETS, fingerprint, push_job, skill, write
from rig.desk import at, git

pytestmark = pytest.mark.slow

STARTER = {"assistant/SOUL.md": "The SOUL text.\n"}
FACTS = {"memories/MEMORY.md": "The mill delivers on Tuesdays.\n§\nThe oven runs hot.\n§\nRye sells out first."}
# By kind: files that must arrive, each with some of its text; and what must be listed, with some of its reason.
EXPECTED = {
    "push": (
        {
            "assistant/context/suppliers/mill.md": "password: [secret removed]",
            "assistant/evals/short.md": "one screen",
            "assistant/skills/costing/SKILL.md": "oven time",
            "jobs/bake-list.md": 'timeout: "12m"\nbackend: "codex"\nevals: ["short"]',
        },
        {"jobs/broken.md": "Line 2", "jobs/graded.md": '"gone"', ".env": "keys", "context/prices.xlsx": "UTF-8"},
    ),
    "hermes": (
        {
            "assistant/skills/flour-order/SKILL.md": "Run assistant/skills/flour-order/sum.py.",
            "assistant/skills/flour-order/sum.py": 'TOKEN = "[secret removed]"',
            "jobs/morning-orders.md": "the skill `flour-order`",
        },
        {
            'the job "disk"': "disk.sh",
            'the job "mangled"': "missing",
            'the job "old reminder"': "has passed",
            'the schedule of the job "proofing"': "every 50m",
            "1 skill from Hermes itself": "not changed",
            "skills/shop/old-menu": "switched off",
            "the MCP server github": "mcp.json",
            "memories/MEMORY.md:4": "secret",
        },
    ),
    "openclaw": (
        {
            "assistant/context/openclaw-agents.md": "each day's events",
            "assistant/skills/labels/SKILL.md": "Use assistant/skills/labels/list.md.",
            "jobs/heartbeat.md": "wholesale order",
        },
        {'the job "backup"': "command", "workspace/USER.md:10": "superseded", "skills/old-menu": "switched off"},
    ),
    "eve": (
        {
            "assistant/skills/refunds/SKILL.md": 'description: "When a customer wants money back"',
            "jobs/billing-chase.md": "Chase the `late` invoices.\nSee https://example.org/terms.",
            "coworkers/taster/ROLE.md": "new recipes",
        },
        {
            "agent/tools/get_orders.ts": "TypeScript",
            "agent/schedules/alerts.ts": "handler",
            "agent/schedules/computed.ts": "computes",
        },
    ),
    "ai-coworkers": (
        {
            "coworkers/orders/BOUNDARIES.md": "payroll/**",
            "coworkers/orders/SENSORS.json": "list_orders",
            "coworkers/orders/memory/projects/wedding-cakes.md": "a year ahead",
        },
        {"coworkers/unruly": "without its BOUNDARIES.md", "coworkers/orders/role/WEBHOOKS.json": "inbound"},
    ),
}
REMEMBERED = {
    "hermes": [
        "The deck oven runs ten degrees hot.",
        "The mill delivers rye on Tuesdays. Orders close on Sunday night.",
        "The owner: Is allergic to sesame.",
        "The owner: Opens the shop at seven, and dislikes calls before then.",
    ],
    "openclaw": [
        "Shop: Oven: Deck; Quirk: runs hot",
        "The owner: Prefer three lines at most.",
        "The owner: Timezone: America/Chicago",
        "Wholesale, The station cafe: pays on the first of the month",
        "Wholesale, The station cafe: takes forty croissants a day",
    ],
    "ai-coworkers": ["The hotel doubles its order in August."],
}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


def bring(desk, kind, source, starter=STARTER, **options):
    with desk.office() as office:
        return importing.import_folder(office, kind, source, starter, **options)


def proposed(outcome):
    return {each.path: each.content for proposal in outcome.proposals for each in proposal.changes}


def left(outcome):
    return {each.what: each.why for each in outcome.skipped}


def accept(desk, outcome):
    for pull in reversed(outcome.pulls):
        desk.merge(pull.number)


@pytest.mark.parametrize("kind", FOLDERS)
def test_a_whole_assistant_comes_across_and_passes_check(desk, source, kind):
    before = fingerprint(FOLDERS[kind](source))
    outcome = bring(desk, kind, source)
    written = desk.everything() + repr(outcome) + repr(proposed(outcome))
    with desk.office() as office:
        for pull in reversed(outcome.pulls):
            office.forge.merge(pull.number, pull.head)
            findings = check(office)
            assert not findings.failed, findings.problems
    arrived, reasons = EXPECTED[kind]
    for path, text in arrived.items():
        assert text in (desk.path / path).read_text()
    assert ("give weights in grams" in (desk.path / "assistant/SOUL.md").read_text()) == (kind != "ai-coworkers")
    for what, why in reasons.items():
        assert why in left(outcome)[what]
        assert any(what in pull.body and why in pull.body for pull in outcome.pulls)
    known = facts.read(findings.desk.files)[0]
    assert sorted(each.text for each in known) == REMEMBERED.get(kind, [])
    assert all(each.source == "outside" for each in known)
    assert all(len({"/memory/" in it.path for it in each.changes}) == 1 for each in outcome.proposals)
    assert [secret for secret in SECRETS if secret in written] == []
    assert fingerprint(source) == before
    assert bring(desk, kind, source, dry_run=True).proposals == []


def test_on_github_from_the_command_line(hosted, source):
    job = push_job("Ping @someone, which fixes #1.", ("30 16 * * 1-5", "Asia/Tokyo", "true"))
    write(source, {"jobs/bake.md": job, "jobs/for @all <img>.txt": ""})
    said = hosted.json("import", "push", source, "--now", "2027-01-04T12:00Z")
    (pull,) = hosted.pulls()
    assert said["reviews"] == [{"id": pull.number, "title": "Import from Push: 1 job", "url": pull.url}]
    assert re.fullmatch(r"quietdesk/assistant/decision-.+", pull.branch)
    assert "Next: Tue 5 Jan 16:30, Wed 6 Jan 16:30, Thu 7 Jan 16:30 (Asia/Tokyo)." in pull.body
    assert "@all" not in pull.body and "<img" not in pull.body
    assert bring(hosted, "push", source).proposals == []
    hosted.merge(pull.number, "squash")
    assert "30 16 * * 1-5" in hosted.files(under="jobs/")["jobs/bake.md"]


def test_a_dropped_fact_stays_out_until_asked_for_again(desk, source):
    outcome = bring(desk, "hermes", write(source, FACTS))
    (pull,), (proposal,) = outcome.pulls, outcome.proposals
    assert "- **2.** The oven runs hot." in pull.body
    order = PendingCommand(
        command="drop",
        words="2",
        at=at("12:00"),
        address=Address(channel="telegram", chat="1"),
        about=MessageSubject(pull=pull.number, run=proposal.run),
    )
    with desk.office() as office:
        office.ledger.update("An order", lambda transaction: transaction.state.chat.pending_commands.append(order))
        deliver(office, Report())
    assert "oven" not in desk.pulls()[0].body
    accept(desk, outcome)
    kept = sorted(path.read_text().split("\n")[0] for path in desk.path.glob("assistant/memory/facts/*"))
    assert kept == ["Rye sells out first.", "The mill delivers on Tuesdays."]
    repeated = bring(desk, "hermes", source)
    assert repeated.proposals == [] and "--again" in left(repeated)["1 remembered item"]
    (content,) = proposed(bring(desk, "hermes", source, again=True, dry_run=True)).values()
    assert content.startswith(b"The oven runs hot.")


def test_what_is_known_or_forgotten_is_not_proposed(desk, source):
    desk.commit({"assistant/memory/facts/mill.md": "The mill delivers on Tuesday.\n"})
    with desk.office() as office:
        gone = memories.Forgotten(at=at("11:00"), text="The oven runs hot.")
        office.ledger.update("Forget", lambda transaction: memories.forget(transaction, gone))
    write(source, FACTS | {"memories/USER.md": "Bakes at night. Says that the big oven runs hot."})
    (proposal,) = bring(desk, "hermes", source, dry_run=True).proposals
    assert [each.content.split(b"\n")[0] for each in proposal.changes] == [b"Rye sells out first."]
    assert "already known, as mill" in proposal.body and "oven" not in proposal.body


def test_the_owners_files_are_never_replaced(desk, source):
    mine = {"assistant/SOUL.md": "Mine.\n", "assistant/evals/short.md": "Mine.\n", "jobs/Bake.md": push_job("Mine.")}
    desk.commit({**mine, "assistant/skills/costing/SKILL.md": skill("costing", "Mine.", "Mine.")})
    desk.write({"assistant/context/a draft.md": "Not committed.\n"})
    theirs = {"SOUL.md": "Theirs.", "evals/short.md": "Theirs.", "context/a draft.md": "Theirs."}
    theirs |= {"jobs/bake.md": push_job("Theirs.", keys='evals = ["short"]'), "skills/costing/SKILL.md": "Theirs."}
    files = proposed(bring(desk, "push", write(source, theirs), dry_run=True))
    assert sorted(files) == [
        "assistant/context/a draft-push.md",
        "assistant/context/push-soul.md",
        "assistant/evals/short-push.md",
        "assistant/skills/costing-push/SKILL.md",
        "jobs/bake-push.md",
    ]
    assert b'evals: ["short-push"]' in files["jobs/bake-push.md"]


def test_importing_again_updates_only_what_the_owner_left_alone(desk, source):
    names = ("kept", "edited", "both", "deleted")
    accept(desk, bring(desk, "push", write(source, {f"jobs/{name}.md": push_job("First.") for name in names})))
    desk.commit({"jobs/edited.md": push_job("Mine."), "jobs/both.md": push_job("Mine."), "jobs/deleted.md": None})
    write(source, {"jobs/kept.md": push_job("Second."), "jobs/both.md": push_job("Second.")})
    outcome = bring(desk, "push", source, dry_run=True)
    assert list(proposed(outcome)) == ["jobs/kept.md"] and "-First.\n+Second." in outcome.proposals[0].body
    assert "so has your jobs/both.md" in left(outcome)["jobs/both.md"]
    assert "--again" in left(outcome)["jobs/deleted.md"]
    assert list(proposed(bring(desk, "push", source, again=True, dry_run=True))) == ["jobs/deleted.md", "jobs/kept.md"]


def test_a_coworker_replaces_only_an_untouched_starter(desk, source):
    starter = {f"coworkers/{name}/{doc}.md": "Mode: off\n" for name in ("orders", "pay") for doc in ("ROLE", "GOALS")}
    desk.commit(starter | {"coworkers/pay/ROLE.md": "Mine.\n"})
    write(source, {f"{name}/role/ROLE.md": "Theirs.\n" for name in ("orders", "pay")})
    write(source, {f"{name}/state/memory/MEMORY.md": "Wages go out on Fridays." for name in ("orders", "pay")})
    write(source, {"pay/role/TOOLS.md": "- mcp.bank: transfers\n"})
    files = proposed(outcome := bring(desk, "ai-coworkers", source, starter, dry_run=True))
    assert files.pop("coworkers/pay-imported/TOOLS.md") and "Add mcp.bank to" in outcome.proposals[1].body
    assert files.pop("coworkers/orders/GOALS.md") is None
    assert files.pop("coworkers/orders/ROLE.md") == files.pop("coworkers/pay-imported/ROLE.md") == b"Theirs.\n"
    assert [path.rpartition("/")[0] for path in files] == [
        f"coworkers/{it}/memory/facts" for it in ("orders", "pay-imported")
    ]


def test_a_file_that_fails_check_is_left_out_once(desk, source):
    write(source, {"role/ROLE.md": "Orders.\n", "role/RITUALS.md": "Working hours: whenever\n"})
    outcome = bring(desk, "ai-coworkers", source)
    assert list(proposed(outcome)) == ["coworkers/source/ROLE.md"] and "line 1" in left(outcome)["RITUALS.md of source"]
    accept(desk, outcome)
    assert bring(desk, "ai-coworkers", source, dry_run=True).proposals == []


def test_links_pipes_and_large_files_disable_only_themselves(desk, source, tmp_path):
    outside = write(tmp_path / "outside", {"SKILL.md": "Private.", "a.md": push_job("Private.")})
    write(source, {"context/good.md": "Good.", "context/big.md": "x" * 1_000_001, "skills/s/SKILL.md": "Good."})
    links = {"SOUL.md": "a.md", "jobs": "", "context/in": "", "skills/linked": "", "skills/s/more.md": "a.md"}
    for name, target in links.items():
        (source / name).symlink_to(outside / target)
    os.mkfifo(source / "context/pipe.md")
    outcome = bring(desk, "push", source, dry_run=True)
    assert list(proposed(outcome)) == ["assistant/context/good.md", "assistant/skills/s/SKILL.md"]
    assert all("links are not followed" in left(outcome)[name] for name in links)
    assert "1,000 kB" in left(outcome)["context/big.md"] and "plain file" in left(outcome)["context/pipe.md"]
    assert git(desk.path, "branch", "--format=%(refname:short)") == "main"


def test_jobs_come_from_openclaws_open_database(desk, source):
    def job(name):
        return assistants.openclaw_job(name, {"kind": "cron", "expr": "0 8 * * *", "tz": "UTC"})

    write(source, {"openclaw.json": "{}", "cron/jobs.json": {"jobs": [job("stale")]}})
    with assistants.openclaw_database(source / "state/openclaw.sqlite", [job("fresh")]) as database:
        database.execute("INSERT INTO cron_jobs VALUES ('x', 'torn', '{\"id', '{}')")
        before = fingerprint(source)
        outcome = bring(desk, "openclaw", source, dry_run=True)
        assert fingerprint(source) == before
    assert list(proposed(outcome)) == ["jobs/fresh.md"]
    assert {"cron/jobs.json", 'the job "torn"'} <= left(outcome).keys()


def test_much_memory_comes_in_pull_requests_that_show_all_of_it(desk, source):
    text = "\n".join(f"- Customer {number} orders " + "rye and spelt, " * 30 + "weekly." for number in range(90))
    outcome = bring(desk, "openclaw", write(source, {"MEMORY.md": text}), dry_run=True)
    assert len(outcome.proposals) == 2 and len(proposed(outcome)) == 90
    for each in outcome.proposals:
        assert f"- **{len(each.changes)}.** " in each.body and len(each.body) < BODY_LIMIT


@pytest.mark.parametrize(
    ("kind", "files", "message"),
    [
        ("hermes", {"notes.txt": ""}, "is not Hermes's folder"),
        ("hermes", {"cron/jobs.json": json.dumps([{}] * 201)}, "more than 200 jobs"),
        ("eve", {f"agents/{name}/agent/instructions.md": "" for name in "ab"}, "agents/a, agents/b"),
        ("ai-coworkers", {"notes.txt": ""}, "no coworker"),
    ],
)
def test_the_wrong_folder_is_refused(desk, source, kind, files, message):
    with pytest.raises(DeskError, match=message):
        bring(desk, kind, write(source, files))
