import pytest

from snapshots import scripted_cli
from snapshots.recording import Snapshots


@pytest.fixture
def snapshots(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    return Snapshots(tmp_path)


@pytest.fixture
def agent(desk, tmp_path):
    """A scripted `claude` on the desk's PATH. The desk has no model key, so the CLI counts as signed in."""
    cli = scripted_cli.install(tmp_path / "agent")
    desk.env["PATH"] = f"{cli.bin}:{desk.env['PATH']}"
    desk.env |= dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY"), "")
    return cli
