"""The base of every table in audit.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, model_validator

from auditloop.core.docstrings import attribute_docstrings
from auditloop.core.errors import suggest


class Section(BaseModel):
    """A table of audit.toml, as a pydantic model. An unknown key is an error, and a key's docstring is its help."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields)}")
        return given

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """The docstrings are read only now. `use_attribute_docstrings` would parse the source in every run."""
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        docstrings = attribute_docstrings(cls)
        for name, field in cls.model_fields.items():
            key = field.alias or name
            if key in properties and name in docstrings:
                properties[key].setdefault("description", docstrings[name])
        return schema
