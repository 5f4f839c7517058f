"""The base of every table in audit.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from auditloop.core.errors import suggest


class Section(BaseModel):
    """A table of audit.toml, as a pydantic model. An unknown key is an error, and a key's docstring is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return given
