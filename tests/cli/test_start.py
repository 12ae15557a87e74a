"""The README's first command."""

import shutil

from rig.desk import git
from rig.machine import tool_cache

KEYLESS = dict.fromkeys(["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"])


def test_with_no_key_it_says_so_and_plays_the_scripted_morning(staffed, tmp_path):
    out = staffed.cli("start", tmp_path / "new", env=KEYLESS | {"TMPDIR": str(tmp_path)}).stdout

    assert out.startswith("There is no key")
    assert "SCRIPTED DEMO" in out
    assert "08:37  Nothing is due: 0 model requests." in out
    assert "> Today: send the corner cafe" in out
    assert "- 07:37 **news-brief** quiet" in out
    assert "set a key and run this again" in out.splitlines()[-1]
    assert not (tmp_path / "new").exists()


def test_with_a_key_it_runs_a_job_on_a_machine_with_no_cli_and_no_bubblewrap(staffed, model, tmp_path):
    (bare := tmp_path / "bin").mkdir()
    for program in ("git", "node", "npm", "sh"):
        (bare / program).symlink_to(shutil.which(program))
    model.script([{"text": "Today: the real thing."}])

    out = staffed.cli(
        "start", tmp_path / "new", env={"PATH": str(bare), "XDG_CACHE_HOME": str(tool_cache().parent)}
    ).stdout

    assert "> Today: the real thing." in out
    assert "SCRIPTED" not in out
    assert "`./quietdesk setup`" in out.splitlines()[-1]
    assert 'isolation = "sandbox"' in git(tmp_path / "new", "show", "main:assistant/settings.toml")


def test_with_a_signed_in_cli_it_runs_a_job_on_the_host_and_says_what_that_means(staffed, model, clis, tmp_path):
    (tmp_path / "claude").write_text(
        f'#!/bin/sh\nANTHROPIC_API_KEY=made-up ANTHROPIC_BASE_URL={model.url} exec {clis}/claude "$@"'
    )
    (tmp_path / "claude").chmod(0o755)
    model.script([{"text": "Today: signed in."}])

    out = staffed.cli("start", tmp_path / "new", env=KEYLESS | {"PATH": f"{tmp_path}:{staffed.env['PATH']}"}).stdout

    assert "weaker than the sandbox" in out
    assert "> Today: signed in." in out
