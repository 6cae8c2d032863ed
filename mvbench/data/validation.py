"""Tables that users write, and one message about the first thing that is wrong with them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mvbench.errors import InputError, unknown


def expected(what: str) -> PydanticCustomError:
    """For a validator to raise. The message then names the key, and what was given."""
    return PydanticCustomError("expected", "{what}", {"what": what})


def _number(value: Any) -> Any:
    if isinstance(value, bool | str):
        raise expected("a number")
    return value


Integer = Annotated[int, BeforeValidator(_number)]
Number = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]


class UserTable(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return data

    @classmethod
    def checked(cls, data: Mapping[str, Any], where: str = "") -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as failure:
            error = failure.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        key = ".".join(part for part in error["loc"][:3] if isinstance(part, str))
        if error["type"] == "missing":
            message = f"{key} is missing."
        elif error["type"] == "expected":
            message = f"{key} should be {message}, not {error['input']!r}."
        elif message.startswith("Input should"):  # as most of pydantic's own do
            message = f"{key} {message.removeprefix('Input ')}, not {error['input']!r}."
        elif key:
            message = f"{key}: {message}"
        raise InputError(f"{where}: {message}" if where else message)
