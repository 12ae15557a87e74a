"""Text that only looks like a heading, a bullet or emphasis keeps its words and signs."""

import pytest

from quietdesk.base.markdown.bullets import outline
from quietdesk.desk import entities
from quietdesk.memory.role_memory import entries
from rig.desk import Files, job

HIGHLIGHTS = {
    "#7 may be a data leak\n\nThe rest is fine.": "#7 may be a data leak",
    "# Brief\n\n#urgent: call Sam": "#urgent: call Sam",
    "Brief\n=====\n- **Call** [Sam](https://example.org/a_(b)) at `9`\n- Rest": "Call Sam at 9",
    "-5% on the week": "-5% on the week",
    "It is 2*3*4, or 2 * 12": "It is `2*3*4`, or 2 * 12",
    "Fix __init__.py and items[0]": "Fix `__init__.py` and items[0]",
    "```sh\nmake all\n```\n> 1. The build *passes*.": "The build passes.",
    "## #7 is fixed": "#7 is fixed",
}


def test_a_highlight_is_the_first_line_of_prose(desk):
    desk.commit({"jobs/a.md": job(schedule="0 * * * *")})
    desk.play("09:30")
    for hour, answer in enumerate(HIGHLIGHTS, 10):
        desk.play(f"{hour}:00", answer=answer)
    (day,) = desk.files(desk.pulls()[0].branch, "assistant/highlights/").values()
    shown = [line.partition("done: ")[2].partition(" ([result]")[0] for line in day.split("\n") if "done: " in line]
    assert shown == list(HIGHLIGHTS.values())


def test_a_line_that_begins_with_a_number_sign_does_not_end_a_list():
    text = "- a\n  - b, as in\n#7\n          - c\n"
    (bullet,) = outline("TOOLS.md", text).bullets
    assert [each.text for each in bullet.walk()] == ["a", "b, as in #7", "c"]


@pytest.mark.parametrize(("heading", "name"), [("# C#", "C#"), ("# #general", "#general"), ("# **Sam** #", "Sam")])
def test_a_notes_subject_keeps_its_own_number_sign(heading, name):
    (note,), _ = entities.read(Files({"assistant/memory/people/x.md": f"{heading}\n\nA note.\n"}))
    assert note.name == name


def test_an_entry_of_memory_may_begin_with_a_number_sign():
    text = "# C#\n#7 is the leak.\n\n#ops is for outages.\n"
    assert list(entries(text)) == ["C#: #7 is the leak.", "C#: #ops is for outages."]
