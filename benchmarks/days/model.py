"""A model whose runs are Python generators, so that a run can use what its prompt and its tools told it.

A script takes the run's task. It yields tool calls, is sent each one's reply, and returns its answer.
"""

import json
import secrets
import traceback

from quietdesk.admin.demo.model import ScriptedModel
from rig.turns import strings


def call(tool, /, **arguments):
    """Return a call of one of the desk's tools."""
    return {"name": f"mcp__desk__{tool}", "input": arguments}


def shell(command):
    return {"name": "Bash", "input": {"command": command}}


def write(path, text):
    return shell(f"mkdir -p $(dirname {path}) && cat > {path} <<'END'\n{text}END")


def nothing_to_do(task):
    yield call("noop", reason="Nothing here needs the owner.")
    return "Nothing to report."


class Model(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.runs = 0
        self._errors = []
        self._expected, self._allowed = [], []
        self._waiting = {}
        """Each script that is under way, by the id of its last tool call."""

    def expect(self, *words):
        """Decorate the script of one run that has to come, whose task holds all of `words`."""
        return lambda script: self._expected.append((words, script))

    def allow(self, *words):
        """Decorate the script of any other run whose task holds all of `words`. It may come often, or never."""
        return lambda script: self._allowed.append((words, script))

    def faults(self):
        return self._errors + [f"The run {script.__name__} never came." for _, script in self._expected]

    def next_turn(self, request):
        messages = json.loads(request)["messages"]
        with self._lock:
            try:
                return self._advance(messages)
            except Exception:
                self._errors.append(traceback.format_exc())
                return {"text": "The script has failed."}

    def _advance(self, messages):
        blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        if results:
            script, reply = self._waiting.pop(results[-1]["tool_use_id"]), _text(results[-1]["content"])
            assert not results[-1].get("is_error"), f"A tool refused {script.__name__}: {reply}"
        else:
            script, reply = self._start(_text(messages[0]["content"])), None
        try:
            tool_call = script.send(reply) | {"id": f"toolu_{secrets.token_hex(12)}"}
        except StopIteration as end:
            return {"text": end.value}
        self._waiting[tool_call["id"]] = script
        return {"tool": tool_call}

    def _start(self, task):
        self.runs += 1
        for words, script in self._expected + self._allowed:
            if all(word in task for word in words):
                if (words, script) in self._expected:
                    self._expected.remove((words, script))
                return script(task)
        raise LookupError(f"No script fits this task:\n{task}")


def _text(content):
    return content if isinstance(content, str) else strings([block.get("text", "") for block in content])


def data(reply):
    """Return the JSON that a tool's reply holds."""
    return json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
