"""The base of every model that users fill in, and its error messages."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from algorithms.inputs.errors import InputError, suggest


class FieldError(ValueError):
    """Raised by a model's validator to blame one of its fields, named as in YAML."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause


def _yaml_name(python_name: str) -> str:
    # A duration carries its unit in the YAML value, so only the Python name needs the suffix.
    return to_camel(python_name.removesuffix("_seconds"))


class Model(BaseModel):
    """Immutable, and strict about names. `stable_window_seconds` in Python is `stableWindow` in YAML."""

    model_config = ConfigDict(
        alias_generator=_yaml_name,
        allow_inf_nan=False,
        defer_build=True,
        frozen=True,
        populate_by_name=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in data.items():
            field = fields.get(key) or cls.model_fields.get(key)
            if field is None:
                raise FieldError(str(key), f"unknown field; {suggest(str(key), fields)}")
            # YAML reads yes, on and true as booleans, which pydantic would take for 1.
            if isinstance(value, bool) and field.annotation in (int, float, int | None, float | None):
                raise FieldError(key, f"expected a number, not {str(value).lower()}")
        # Kubernetes drops a null field before the controller sees it, so offline it means "unset" too.
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def parse(cls, data: object, *, source: str = "", place: str = "") -> Self:
        """Validate, or raise an InputError that names `source` (a file) and the field below `place`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = "; ".join(": ".join(filter(None, pair)) for pair in field_problems(error, place))
            raise InputError(f"{source}: {problems}" if source else problems) from None

    def as_written(self) -> dict[str, Any]:
        """The fields that were set, as plain data in their YAML spelling."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


def field_problems(error: ValidationError, place: str = "") -> list[tuple[str, str]]:
    """Each of pydantic's findings as a field path and a cause in plain words."""
    problems = []
    for detail in error.errors():
        steps = [place, *detail["loc"]]
        raised = detail.get("ctx", {}).get("error")
        if isinstance(raised, FieldError):
            steps.append(raised.field)
            cause = raised.cause
        elif raised is not None:
            cause = str(raised)
        elif detail["type"] == "missing":
            cause = "this field is required"
        else:
            expectation = {
                "model_type": "should be a mapping",
                "tuple_type": "should be a list",
            }.get(detail["type"], detail["msg"].removeprefix("Input "))
            cause = f"{expectation}, not {detail['input']!r:.80}"
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps if step != "")
        problems.append((path.removeprefix("."), cause))
    return problems
