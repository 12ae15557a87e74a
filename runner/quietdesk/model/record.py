"""The base of everything that is stored, or passed between stages."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Count = Annotated[int, Field(ge=0, le=10**10)]
Dollars = Annotated[float, Field(ge=0, le=10**6, allow_inf_nan=False)]
RunId = Annotated[str, Field(pattern=r"^\d{8}-\d{4}-[0-9a-f]{8}$")]


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )


def stored_as(key: str) -> Any:
    """Mark a field whose key in stored JSON differs from its name. Stored keys never change."""
    return Field(validation_alias=key, serialization_alias=key)
