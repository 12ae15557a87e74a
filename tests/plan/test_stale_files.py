"""A tick that read the desk's files before another tick dealt with a change to them."""

import json

from quietdesk.model.report import Report
from quietdesk.plan import plan
from quietdesk.plan.scope import EVERYTHING


def test_the_older_version_of_a_file_is_not_news_again(desk):
    sensors = json.dumps([{"name": "tray", "files": "tray/*.md"}])
    desk.commit({"assistant/SENSORS.json": sensors, "tray/a.md": "First.\n"})
    assert len(desk.play("08:00")) == 1
    with desk.office("08:10") as slow_tick:
        slow_tick.refresh_desk()
        desk.commit({"tray/a.md": "Second.\n"})
        assert len(desk.play("08:10")) == 1
        assert plan(slow_tick, Report(), EVERYTHING) == []
