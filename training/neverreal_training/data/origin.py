"""The name and credit that travel with a folder."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from neverreal.errors import NeverrealError

ORIGIN_FILE = "neverreal-dataset.json"


class Origin(BaseModel):
    name: str
    credit: str = ""
    fingerprint: str = ""  # of the folder as `fetch` wrote it


def read_origin(folder: Path) -> Origin | None:
    path = folder / ORIGIN_FILE
    if not path.is_file():
        return None
    try:
        return Origin.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeDecodeError) as error:
        raise NeverrealError(
            f'Cannot read {path}: write {{"name": "…", "credit": "…"}} in UTF-8, or delete it.'
        ) from error
