"""All that a run needs, read beforehand, so that runs can go side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from quietdesk.model.task import Task, Ticket
from quietdesk.voice import Voice
from quietdesk.work.agent import Agent, Prompt
from quietdesk.work.broker.follow_up_tools import FollowUpTools
from quietdesk.work.broker.memory_tools import MemoryTools
from quietdesk.work.broker.session import Session
from quietdesk.work.broker.tool_calls import ToolCalls
from quietdesk.work.proposed_edits import ProposedEdits
from quietdesk.work.revision import Revision
from quietdesk.work.workspace import WorkspaceFiles


@dataclass
class RunInputs:
    ticket: Ticket
    task: Task
    prompt: Callable[[Task, Session, Mapping[str, bytes]], Prompt]
    """Given the task with its voice notes transcribed, the session and the attachments."""
    content: WorkspaceFiles
    agent: Agent
    tool_calls: ToolCalls
    follow: FollowUpTools
    memory_tools: MemoryTools
    voice: Voice
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    recordings: Mapping[str, bytes] = field(default_factory=dict)
    """By message."""
    revision: Revision | None = None
    proposed: ProposedEdits = field(default_factory=ProposedEdits)
    """The edits of open Decisions, which `content` holds."""
    fault: str = ""
    """Why it cannot begin."""
