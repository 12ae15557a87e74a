"""Writes formats.json with whichever runner is on PYTHONPATH. See README.md."""

import json
import tempfile
from pathlib import Path

from released import formats
from released.world import World
from rig.desk import Desk
from rig.github import GitHub


def compute(folder):
    with GitHub(folder / "github") as hub, World(folder, hub) as outside:
        desk = Desk(folder / "desk")
        formats.watch(desk, outside)
        return {
            "started actions": formats.started_actions(desk),
            "sensor items": formats.sensor_items(desk),
            "target digests": formats.target_digests(desk),
            "shared sources": formats.shared_sources(),
            "slot keys": formats.slot_keys(),
            "trouble gists": formats.trouble_gists(),
            "rate keys": formats.rate_keys(),
            "message parts": formats.message_parts(),
            "action files": formats.action_files(),
            "attachment ref": formats.attachment_ref(desk),
            "names on GitHub": formats.names_on_github(Desk(folder / "hosted").move_to(hub)),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        values = compute(Path(scratch))
    Path(__file__).with_name("formats.json").write_text(json.dumps(values, indent=1, ensure_ascii=False) + "\n")
