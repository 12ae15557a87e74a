"""200 due jobs on 4 workers under act, with the real CLI. One worker is killed."""

import time

from common import workshop

from quietdesk.admin.demo.model import ScriptedModel
from quietdesk.admin.scaffold import OwnerProfile, create
from rig import shards
from rig.act import Actions
from rig.desk import ANTHROPIC_KEY
from rig.github import GitHub
from rig.launcher import launcher_env

with workshop() as folder, GitHub(folder / "github") as hub, ScriptedModel() as model:
    create(folder / "desk", OwnerProfile())
    repo = hub.create("owner/desk")
    repo.bare.git("fetch", "--quiet", str(folder / "desk"), "main:main")
    actions = Actions(folder, repo, hub.token, launcher_env(folder / "bin"))
    actions.secrets["ANTHROPIC_API_KEY"] = ANTHROPIC_KEY
    actions.variables |= {"QUIETDESK_SCHEDULE": "on", "ANTHROPIC_BASE_URL": model.url}
    began = time.monotonic()
    lost, calls = shards.play(actions, repo, model, folder, jobs=200, workers=4)
    print(f"Each of 200 jobs has one result. {lost} runs were lost with their worker and tried again.")
    print(f"The model was called {calls} times, in {time.monotonic() - began:.0f} s.")
