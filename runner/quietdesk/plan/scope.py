"""Which part of a desk's work one tick takes on."""

from dataclasses import dataclass

from quietdesk.model.task import Task


@dataclass(frozen=True, kw_only=True)
class Scope:
    runs_chat: bool = True
    runs_jobs: bool = True
    """Whether it runs all that is not a chat turn, and so reads sensors and the answers to questions."""
    reads_channels: bool = True
    shares_out_work: bool = False
    """Whether its claims go to several machines, as many as `workers` in settings.toml."""

    def handles(self, task: Task) -> bool:
        return self.runs_chat if task.traits.is_conversation else self.runs_jobs


EVERYTHING = Scope()
WORKFLOW = Scope(shares_out_work=True)
# Under `serve`, chat and jobs each have a loop of their own, and further loops read the channels.
CHAT_ONLY = Scope(runs_jobs=False, reads_channels=False)
JOBS_ONLY = Scope(runs_chat=False, reads_channels=False)
