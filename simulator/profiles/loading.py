"""Finds a profile by its name or its path."""

from os import PathLike
from pathlib import Path

from algorithms import InputError
from algorithms.inputs.documents import MAX_DOCUMENT_BYTES, parse_documents
from algorithms.inputs.errors import suggest
from simulator.profiles.profile import PROFILE_VERSION, EngineProfile

DEFAULT_PROFILE = "llama-8b"
_SHIPPED = Path(__file__).parent


def shipped_profiles() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _SHIPPED.glob("*.yaml")))


def load_profile(name_or_path: "str | PathLike[str] | EngineProfile" = DEFAULT_PROFILE) -> EngineProfile:
    """A shipped profile or a YAML file. Raises InputError."""
    if isinstance(name_or_path, EngineProfile):
        return name_or_path
    shipped = shipped_profiles()
    path = _SHIPPED / f"{name_or_path}.yaml" if name_or_path in shipped else Path(name_or_path)
    try:
        with path.open("rb") as file:
            documents = parse_documents(file.read(MAX_DOCUMENT_BYTES + 1), str(path))
    except FileNotFoundError:
        hint = suggest(str(name_or_path), shipped)
        raise InputError(f"{path}: neither a file nor a shipped profile; {hint}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(documents) != 1:
        raise InputError(f"{path}: a profile is one YAML document, and this has {len(documents)}")
    content, _, repeated_keys = documents[0]
    if repeated_keys:
        raise InputError(f"{path}: {repeated_keys[0]}")
    if isinstance(content, dict):
        version = content.get("version")
        if isinstance(version, int) and version > PROFILE_VERSION:
            # Its new fields would otherwise be reported as misspellings.
            raise InputError(f"{path}: version {version} needs a newer unitscale")
        content = {"name": path.stem, **content}
    return EngineProfile.parse(content, source=str(path))
