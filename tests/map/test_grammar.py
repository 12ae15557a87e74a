"""The map's grammar, what `check` says of it, and what it tells a run."""

import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quietdesk.admin.scaffold import manifest
from quietdesk.map import build_map
from quietdesk.map.item_owners import ItemOwners
from quietdesk.model.sensors import Item
from rig.checkout import PROJECT
from rig.desk import loaded

TEAM = {f"coworkers/{name}/ROLE.md": "A job." for name in ("triage", "manager", "coder")}
DOC = "coworkers/triage/WORKSPACE.md"
ACME = "assistant/memory/customers/acme.md"
ANA = "assistant/memory/people/ana.md"
FIRM = {
    "assistant/plan.md": """\
# Plan

Call me Sam.

## Priorities

1. Ship the billing rewrite by March. It is late.
   - Move invoices to the new schema (owner: coder)
   - [x] Choose a tax library
   - Write the migration guide
2. Renew [Acme](memory/customers/acme.md)
3. Hire a designer

## Not now

- A mobile app
""",
    DOC: """\
## Systems

- Billing: takes the money
  - Owner: triage
  - Depends on: Database
  - Matches: invoice, `labels: payments`
- Refunds (part of: Billing; owner: manager)
- Receipts (part of: Billing)
- Database (owner: [Ana](../../assistant/memory/people/ana.md))
""",
    "coworkers/triage/RELATIONSHIPS.md": "- Reports to: manager\n- Escalates to: manager after 4 hours",
    "coworkers/manager/RELATIONSHIPS.md": "- Escalates to: Sam after a day",
    ACME: "# Acme Corp\n\nAliases: Acme\nOwner: manager\nDepends on: Billing",
    ANA: "# Ana Ruiz\n\nAliases: Ana",
}


def map_of(files, **options):
    return build_map(loaded(TEAM | files), **options)


def said(found):
    return [
        f"{edge.start.name} {edge.relation} {edge.end.name}" + (f" {edge.wait}" if edge.wait else "")
        for edge in found.graph.edges
    ]


def warnings(found):
    assert {each.severity for each in found.problems} <= {"warning"}
    return [f"{each.file.rsplit('/', 1)[1]}:{each.line}: {each.message}" for each in found.problems]


@pytest.mark.parametrize(
    "text",
    [
        "- Owns: Billing",
        "Owns: Billing.",
        "\ufeff* **Owns:** `Billing`\r\n",
        "\u2022 **OWNS** : Billing (since May, 2026)",
        "1. Responsible for: Billing \u2014 the invoices, and the tax",
        "- Owns:\n    - Billing: the invoices, and the tax",
        "## What I own\n\n- **Billing** and all that goes with it",
        "Owns:\n- Billing",
        "- Owns [Billing](https://example.org/a,b).",
        "- Billing\n\t- Owner: @Triage",
        "- Billing (owner: me)",
        "- Billing - owned by: [triage](ROLE.md)",
        "- **Billing**: takes the money. Owner: `triage`",
        "## Billing\n\nOwner: triage",
        "| System | Owner |\n|---|---|\n| Billing | triage |",
        "## Systems\n- Billing\n\n## Notes\n- `triage` owns Billing.",
        "## Systems\n- Billing\n\n## Notes\nBilling is owned by triage.",
    ],
)
def test_one_statement_in_the_ways_that_people_write_it(text):
    found = map_of({DOC: text})
    assert (said(found), warnings(found)) == (["triage owns Billing"], [])
    assert all(each.mapped for each in found.readings)


@pytest.mark.parametrize(
    ("text", "owned"),
    [
        ("Terms and conditions", ["Terms and conditions"]),
        ("Billing, Search and C++", ["Billing", "Search", "C++"]),
        ("C#, C++, and Terms and conditions", ["C#", "C++", "Terms and conditions"]),
        ('"Smith, Jones" and `api.v2`', ["Smith, Jones", "api.v2"]),
        ("請求書、検索", ["請求書", "検索"]),
    ],
)
def test_lists(text, owned):
    assert said(map_of({DOC: f"- Owns: {text}"})) == [f"triage owns {each}" for each in owned]


@pytest.mark.parametrize(
    "text",
    [
        "- Escalates to: manager after 4h, then the owner after 1 week",
        "- Escalate to `manager` after four hours and then to the owner after another 7 days.",
        "- Escalation path: manager (after 240 min) -> owner (after a week)",
        "- Escalates to:\n  1. manager, after 4 hours with no answer\n  2. the owner after 7d",
    ],
)
def test_an_escalation_path(text):
    found = map_of({DOC: text})
    assert said(found) == ["triage escalates to manager 4:00:00", "triage escalates to the owner 7 days, 0:00:00"]
    assert warnings(found) == []


@pytest.mark.parametrize("text", ["---\nowner: triage\n---\n# Acme", '+++\nowner = "triage"\n+++\n# Acme'])
def test_a_note_can_say_it_in_frontmatter(text):
    assert said(map_of({ACME: text})) == ["triage owns Acme"]


def test_the_whole_graph():
    found = map_of(FIRM)
    assert warnings(found) == []
    assert {
        node.name: [each.name for each in found.graph.owners(node)]
        for node in found.graph.nodes.values()
        if not node.is_actor
    } == {
        "Acme Corp": ["manager"],
        "Ship the billing rewrite by March": ["the owner"],
        "Move invoices to the new schema": ["coder"],
        "Choose a tax library": ["the owner"],
        "Write the migration guide": ["the owner"],
        "Renew Acme": ["the owner"],
        "Hire a designer": ["the owner"],
        "Billing": ["triage"],
        "Refunds": ["manager"],
        "Receipts": ["triage"],
        "Database": ["Ana Ruiz"],
    }
    assert [step.end.name for step in found.graph.escalation_path(found.graph.role("triage"))] == [
        "manager",
        "the owner",
    ]


def test_two_goals_can_each_have_a_task_of_the_same_name():
    found = map_of(
        {"coworkers/coder/GOALS.md": "- Ship A\n  - Test it (owner: triage)\n- Ship B\n  - Test it (owner: manager)"}
    )
    assert warnings(found) == []
    assert [edge.end.name for edge in found.graph.edges if edge.relation == "part of"] == ["Ship A", "Ship B"]


def test_prose_changes_nothing_and_is_shown_as_prose():
    text = """\
- **Your manager** (human): escalation target, and has the last word.
- You own the triage queue.
- Escalate to `manager` after 1h if you are unsure.
- The rank depends on who asks.
- Use your own words.
- Reports: weekly. Services: all.

```
- Owns: An example
```
<!-- - Owns: Another -->
"""
    found = map_of({DOC: text, ACME: "# Acme", "coworkers/coder/WORKSPACE.md": "## Systems\n- Billing"})
    assert (said(found), warnings(found), found.around("triage", "Acme, Billing", 999)) == ([], [], "")
    assert [(each.line, each.mapped) for each in found.readings if each.file == DOC] == [
        (2, False),
        (3, False),
        (4, False),
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("- Onws: Billing", 'Did you mean "Owns:"?'),
        ("- Depends: Billing", 'Did you mean "Depends on:"?'),
        ("- Owns:", "Nothing follows the colon."),
        ("Owns:\n\nBilling", "Nothing follows the colon."),
        ("- Owner: manager", "It does not say of what."),
        ("- Owns: whatever it is that comes in over the weekend or at night", "is not a name"),
        ("- Owns: " + "x, " * 700, "up to 2,000 characters"),
        ("- Reports to: Manger", "Did you mean manager?"),
        ("- Escalates to: boss after 1h", 'no coworker named "boss"'),
        ("- Escalates to: manager", "No question climbs a step that has no wait."),
        ("- Escalates to: manager after 2 working days", '"2 working days" is not a wait.'),
        ("- Escalates to: manager after 1h if it is urgent", "A path has no conditions"),
        ("- Escalates to: manager after 1s", "from 10 minutes to 90 days"),
        ("- Escalates to: triage after 1h", "loop: triage → triage."),
        ("- Owns: [Tickets](SENSORS.json)", "The link to coworkers/triage/SENSORS.json is broken."),
        ("See [Acme](acme.md).", "Did you mean ../../assistant/memory/people/acme.md?"),
        ("See [[Globex]].", 'The link to "Globex" is broken.'),
        ("```\n- Owns: Billing", "This file is not on the map."),
    ],
)
def test_a_mistake_is_a_warning_on_its_line_and_stops_nobody(text, warning):
    found = map_of({DOC: f"\n{text}", "assistant/memory/people/acme.md": ""})
    (only,) = warnings(found)
    assert only.startswith("WORKSPACE.md:2: ")
    assert warning in only
    assert not found.desk.roles["triage"].broken


def test_check_finds_no_owner_two_owners_broken_links_and_loops(desk):
    desk.write(TEAM | FIRM | {ACME: "\n\n# Acme\nSee [the contract](contract.md)."})
    desk.write({"coworkers/manager/RELATIONSHIPS.md": "- Escalates to: triage after 1d\n- Owns: billing"})
    found = desk.json("check")
    assert [(each["file"], each["line"], each["message"].split(". ")[0]) for each in found["problems"]] == [
        (ACME, 1, "Acme has no owner"),
        (ACME, 4, "The link to assistant/memory/customers/contract.md is broken"),
        ("coworkers/manager/RELATIONSHIPS.md", 1, "Escalation goes round in a loop: triage → manager → triage"),
        (DOC, 4, f"Billing has 2 owners: manager (coworkers/manager/RELATIONSHIPS.md:2) and triage ({DOC}:4)"),
    ]
    assert {
        "file": DOC,
        "line": 4,
        "text": "Owner: triage",
        "mapped": True,
        "reading": "triage owns Billing.",
    } in found["map"]
    assert f"{DOC}:5: Depends on: Database\n    Map: Billing depends on Database." in desk.cli("check").stdout


@pytest.mark.parametrize(
    ("title", "text", "owners"),
    [
        ("Wrong INVOICE", "", ["triage"]),
        ("Acme is cross", 'labels: ["payments"]', ["triage"]),
        ("Acme is cross", 'labels: [{"name": "Refunds"}]\nbody: billing', ["manager"]),
        ("Receipts are blank", "body: Acme told us", ["triage"]),
        ("Billing: refunds fail", "", ["manager"]),
        ("Help", "body: the database is down", ["Ana Ruiz"]),
        ("Acme's invoice", "", ["manager", "triage"]),
        ("Rebilling payments", "billing: no\nurl: https://example.org/acme/1", []),
        ("Help", 'labels: []\nbody: hello\nlabels: ["payments"]', []),
    ],
)
def test_whose_an_item_is(title, text, owners):
    verdict = ItemOwners(map_of(FIRM).graph).ownership_of(Item(id="1", digest="", title=title, text=text), [])
    assert [each.name for each in verdict.owners] == owners


def test_a_prompt_gets_what_is_around_its_task_within_its_room():
    found = map_of(FIRM)
    lines = found.around("triage", "An invoice is wrong", 2_000).split("\n")
    assert lines[:2] == [
        "- **triage**: owns Billing; reports to manager; escalates to manager after 4h, then the owner after 1d.",
        "- **Billing** (system): owned by triage; made of Refunds, Receipts; depends on Database; needed by Acme Corp.",
    ]
    assert [line.split("**")[1] for line in lines[2:]] == ["Acme Corp", "Database", "Refunds", "Receipts"]
    assert all(len(found.around("triage", "invoice", room)) <= room for room in range(0, 700, 7))
    assert found.around("triage", "invoice", 300).startswith("\n".join(lines[:2]))


def test_a_role_is_not_told_of_notes_that_its_boundaries_keep_from_it():
    found = map_of(FIRM | {"coworkers/triage/BOUNDARIES.md": "## Must not touch\n- `assistant/memory/customers/`"})
    assert ["Acme" in found.around(role, "Billing", 2_000) for role in ("coder", "triage")] == [True, False]
    assert found.seen_by("triage").whose("Acme Corp").startswith("Nothing on the map")


def test_whose_is_this_and_what_depends_on_this():
    found = map_of(FIRM)
    assert f"triage owns Billing ({DOC}:4)." in found.whose("the receipts")
    assert "owned by manager" in found.whose("Who looks after ACME?")
    assert found.whose("Biling") == 'Nothing on the map is named "Biling". The nearest names: Billing.'
    assert found.depends("database").split("\n") == [
        "What depends on Database:",
        "- Billing depends on Database. Billing is owned by triage.",
        "- Acme Corp depends on Billing. Acme Corp is owned by manager.",
    ]
    assert found.depends("Hire a designer") == "Nothing on the map depends on Hire a designer."


def test_a_goal_is_given_the_runs_that_its_words_point_to():
    files = FIRM | {"coworkers/coder/GOALS.md": "- Stay [informed](../../jobs/brief.md)\n- [x] Learn Go"}
    week = [
        ("coder", "handoff", "Moved the invoice table to the new schema."),
        ("triage", "news", "Acme Corp wrote."),
        ("triage", "news", "A designer's bug.\nWe hire no more."),
        ("assistant", "brief", "Nothing much."),
    ]
    assert map_of(files).open_goals(week) == [
        "Ship the billing rewrite by March (owned by the owner). "
        "Open tasks: Move invoices to the new schema; Write the migration guide. "
        "Possibly related: 1 run (1 of coder/handoff).",
        "Renew Acme (owned by the owner). Possibly related: 1 run (1 of triage/news).",
        "Hire a designer (owned by the owner).",
        "Stay informed (owned by coder). Possibly related: 1 run (1 of brief).",
    ]


def test_the_command_draws_the_map_or_a_part_of_it(desk):
    desk.write(TEAM | FIRM)
    whole, part = desk.cli("map").stdout, desk.json("map", "database")
    assert (whole.split("\n")[0], "Hire a designer" in whole) == ("```mermaid", True)
    assert [node["name"] for node in part["nodes"]] == ["triage", "Ana Ruiz", "Billing", "Database"]
    edge = {"from": "thing:billing", "relation": "depends on", "to": "thing:database", "file": DOC, "line": 5}
    assert edge | {"wait_seconds": None} in part["edges"]


@given(st.text(st.sampled_from('ab "<>[](){}|#;:%$&`*_\\-\n.,!='), max_size=40))
def test_a_name_stays_text_in_mermaid_and_no_line_is_a_crash(name):
    lines = [f"- {key}: {name}" for key in ("Owns", "Escalates to", "Reports to", "Aliases", "Depends on")]
    files = {DOC: "\n".join([*lines, f"- {name}\n  - Matches: {name}", f"- Owns {name}"]), ACME: f"# x{name}"}
    found = map_of(files | {"coworkers/coder/GOALS.md": f"- {name}\n  - {name}"})
    warnings(found), found.around("triage", name, 500), found.whose(name), found.depends(name)
    text = r"(?:[\w ,'()/?\u2022]|#\d+;|</?b>|<br>)*"
    box, arrow = rf'\w+[(\[{{]+"{text}"[)\]}}]+:::\w+', rf'n\d+ [-.>]+(?:\|"{text}"\|)? n\d+'
    for line in found.mermaid().split("\n")[2:]:
        assert re.fullmatch(rf"  (?:{box}|{arrow}|classDef .*)", line)


def test_mermaid_finds_no_formula_icon_or_direction_in_a_name():
    drawn = map_of({DOC: "- Owns: `$$x$$`, direction LR, fa:fa-car"}).mermaid()
    assert "#36;#8288;#36;#8288;x#36;#8288;#36;#8288;<br>\u2022 direction#32;LR" in drawn
    assert "fa#58;#8288;fa#45;car" in drawn


def test_a_map_past_its_limits_says_so_quickly_and_can_still_be_drawn():
    text = "\n".join(f"- Part {n} (depends on: Part {n + 1}; owner: triage)" for n in range(2_600))
    files = {DOC: text, "coworkers/coder/WORKSPACE.md": text.replace("Part", "Bit") + "\n\n" + "[(" * 20_000}
    began = time.process_time()
    found = map_of(files)
    assert any("up to 5,000 people and things" in each for each in warnings(found))
    assert (len(found.mermaid()) < 50_000, "more are not drawn" in found.mermaid()) == (True, True)
    assert len(found.depends("Bit 2000")) <= 6_000
    assert time.process_time() - began < 10


def test_the_shipped_team_has_a_map_that_has_no_effect_until_somebody_is_hired():
    files = manifest.starter() | {"assistant/mcp.json": '{"mcpServers": {"linear": {"command": "linear"}}}'}
    assert said(build_map(loaded(files))) == []
    drawn = build_map(loaded(files), off=True)
    hired = build_map(loaded({path: text.replace("Mode: off", "Mode: dry-run") for path, text in files.items()}))
    assert (said(drawn), warnings(hired)) == (said(hired), [])
    assert all(each.mapped for each in hired.readings)
    for name in hired.desk.roles.keys() - {"assistant"}:
        role = hired.graph.role(name)
        assert (bool(hired.graph.edges_from(role, "owns")), hired.graph.escalation_path(role)[-1].end.name) == (
            True,
            "the owner",
        )


def test_the_docs_show_the_shipped_map_and_an_example_that_reads():
    page = (PROJECT / "docs/map.md").read_text()
    assert build_map(loaded(manifest.starter()), off=True).mermaid() in page
    first, second = (map_of({DOC: each}) for each in re.findall(r"(?s)```markdown\n(.*?)```", page))
    assert (len(said(first)), warnings(first), said(second)) == (7, [], ["triage owns Billing"])


def test_a_second_hire_from_one_template_is_a_second_owner_only_at_the_same_source():
    first = {path: text.replace("Mode: off", "") for path, text in manifest.starter().items() if "/triage/" in path}
    files = TEAM | first | {path.replace("triage", "api"): text for path, text in first.items()}
    assert ["has 2 owners" in each for each in warnings(map_of(files))] == [True]
    elsewhere = '[{"name": "issues", "github": "issues", "repo": "acme/api"}]'
    assert warnings(map_of(files | {"coworkers/api/SENSORS.json": elsewhere})) == []
