"""`--help` of every command, found by following the help itself."""

import re


def test_help(desk, snapshots):
    def record(*command):
        text = desk.cli(*command, "--help").stdout
        snapshots.add("help", " ".join(["$ quietdesk", *command, "--help"]), text)
        for name in re.findall(r"^  (\S+)", text.partition("\nCommands:\n")[2], re.MULTILINE):
            record(*command, name)

    record()
    snapshots.check()
