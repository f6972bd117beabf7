"""How DATA is to be read."""

from dataclasses import dataclass

RULES = 2


@dataclass(frozen=True)
class DataOptions:
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    split_column: str | None = None
    exclude: tuple[str, ...] = ()  # globs
    group_by: str | None = None  # a regular expression
    rules: int = RULES  # 1 reads and splits as for run folders of format 1

    def __post_init__(self) -> None:
        globs = [self.exclude] if isinstance(self.exclude, str) else self.exclude or ()
        object.__setattr__(self, "exclude", tuple(globs))


DEFAULTS = DataOptions()
