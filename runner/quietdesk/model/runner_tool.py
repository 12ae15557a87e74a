"""How to declare a tool that the runner itself gives an agent, such as `think` or `remember`.

A tool is a subclass of RunnerTool whose fields are its arguments. `work/broker/runner_tools.py` lists them all.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from quietdesk.base.errors import DeskError, ToolError
from quietdesk.model.tools import Arguments

_Subject = TypeVar("_Subject")
_FIRST_KEYWORDS = ("type", "description", "enum", "items", "minimum", "maximum")

LooseText = Annotated[str, BeforeValidator(lambda value: str(value or ""))]
"""An argument that is never refused: any value is read as text, and a missing one as empty."""


class RunnerTool(BaseModel, Generic[_Subject]):
    """One call of a tool. The type parameter is the subject: what the tool reads or changes in a run.

    A field with no default is a required argument. Arguments that match no field are ignored.
    """

    model_config = ConfigDict(defer_build=True, frozen=True)

    NAME: ClassVar[str]
    DESCRIPTION: ClassVar[str]
    TRACED: ClassVar[Literal["nothing", "name", "arguments"]] = "name"
    """How much of a call `quietdesk why` shows."""
    READS_PRIVATE: ClassVar[bool] = False
    """Whether its reply may hold private data, after which the run can follow only a few outside links."""

    @abstractmethod
    def perform(self, subject: _Subject, /) -> str:
        """Return the reply for the agent. Raise ToolError or DeskError to refuse."""

    @classmethod
    def offer(cls, subject: _Subject) -> "OfferedTool":
        """Return the tool as one run has it, working on `subject`."""

        def call(arguments: Arguments) -> str:
            try:
                return cls._parse(arguments).perform(subject)
            except DeskError as error:
                raise ToolError(str(error)) from None

        return OfferedTool(cls, call)

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Return the JSON Schema of the arguments, in as few tokens as will do."""
        generated = cls.model_json_schema()
        properties = {name: _shortened(schema) for name, schema in generated["properties"].items()}
        return {"type": "object", "properties": properties, "required": generated.get("required", [])}

    @classmethod
    def refusal(cls, argument: str, problem: str) -> str:
        """Return the reply to a call in which `argument` is not valid."""
        return f"Not noted: {argument}: {problem}."

    @classmethod
    def _parse(cls, arguments: Arguments) -> Self:
        # A missing argument counts as null, so that the refusal names the type that is wanted.
        nulls = {name: None for name, field in cls.model_fields.items() if field.is_required()}
        try:
            return cls.model_validate(nulls | arguments)
        except ValidationError as error:
            first = error.errors()[0]
            raise ToolError(cls.refusal(str(first["loc"][0]), first["msg"])) from None


@dataclass(frozen=True)
class OfferedTool:
    """A runner's tool, bound to one run."""

    declaration: type[RunnerTool[Any]]
    call: Callable[[Arguments], str]
    """Returns the reply, or raises ToolError."""


def _shortened(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return an argument's schema with its type first, and with no title, default or alternative of null."""
    keywords = {key: value for key, value in schema.items() if key not in ("title", "default")}
    match keywords.get("anyOf"):
        case [not_null, {"type": "null"}]:
            del keywords["anyOf"]
            keywords |= not_null
    return {key: keywords[key] for key in _FIRST_KEYWORDS if key in keywords} | keywords
