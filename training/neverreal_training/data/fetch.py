"""Building a published split in a folder, without ever replacing a file."""

import filecmp
import shutil
import tempfile
from contextlib import AbstractContextManager
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from neverreal.errors import NeverrealError
from neverreal_training.data.archives import as_folder
from neverreal_training.data.clone import sparse_clone
from neverreal_training.data.dataset import Dataset
from neverreal_training.data.load import load_dataset
from neverreal_training.data.origin import ORIGIN_FILE, Origin, read_origin
from neverreal_training.data.selection import select
from neverreal_training.data.sources import Source
from neverreal_training.data.walk import is_clutter, walk

_LICENCE = "LICENSE*"


def already_fetched(source: Source, out: Path) -> Dataset | None:
    """The data set in `out`, if it is still as an earlier `fetch` of `source` left it."""
    origin = read_origin(out)
    if origin is None or origin.name != source.name:
        return None
    try:
        dataset = load_dataset(out)
    except NeverrealError:
        return None
    return dataset if dataset.fingerprint == origin.fingerprint else None


def fetch(source: Source, out: Path, copy: Path | None = None) -> Dataset:
    """Builds the split from `copy`, or from the repository. Restores files that `out` has lost."""
    _refuse_other_data(source, out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    # An existing folder may be a mount point, which a rename cannot cross or replace.
    near = out if out.exists() else out.parent
    with tempfile.TemporaryDirectory(prefix=".neverreal-fetch-", dir=near) as temporary:
        staged = Path(temporary, "data")
        with _official_files(source, copy) as folder:
            _copy_split(source, _repository_root(folder), staged)
        origin = Origin(name=source.name, credit=source.credit)
        _write_origin(staged, origin)
        dataset = load_dataset(staged)
        _write_origin(staged, origin.model_copy(update={"fingerprint": dataset.fingerprint}))
        if out.exists():
            _refuse_differences(staged, out)
        _move_missing(staged, out)
    return dataset


def _refuse_other_data(source: Source, out: Path) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise NeverrealError(f"{out} is a file: give --out a new folder.")
    origin = read_origin(out)
    if origin and origin.name != source.name:
        raise NeverrealError(f"{out} holds {origin.name}: give --out a new folder.")
    if not origin and (other := next(walk(out).all_files(), None)):
        raise NeverrealError(
            f"{out} holds other files, such as {other.name}: give --out a new folder."
        )


def _official_files(source: Source, copy: Path | None) -> AbstractContextManager[Path]:
    folders = [
        f"{split}/{pattern}"
        for split in ("Training", "Test")
        for patterns in source.varieties.values()
        for pattern in patterns
    ]

    def wanted(name: PurePosixPath) -> bool:
        return name.match(_LICENCE) or any(fnmatch(f"/{name}", f"*/{f}/*") for f in folders)

    if copy is None:
        repository = source.repository
    elif (copy / "HEAD").is_file() and (copy / "objects").is_dir():  # a bare git repository
        repository = copy.resolve().as_uri()
    else:
        return as_folder(copy, wanted)
    return sparse_clone(repository, folders, _LICENCE, source.commit, source.trees)


def _repository_root(folder: Path) -> Path:
    """Archives wrap the repository in a folder or two."""
    for pattern in ("Training", "*/Training", "*/*/Training"):
        for training in sorted(folder.glob(pattern)):
            if not any(map(is_clutter, training.relative_to(folder).parts)):
                return training.parent
    return folder


def _copy_split(source: Source, root: Path, staged: Path) -> None:
    licences = {Path(path.name): path for path in root.glob(_LICENCE) if path.is_file()}
    for name, original in (select(source, root) | licences).items():
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, staged / name)


def _write_origin(folder: Path, origin: Origin) -> None:
    (folder / ORIGIN_FILE).write_text(origin.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _refuse_differences(staged: Path, out: Path) -> None:
    ours = {path.relative_to(staged) for path in staged.rglob("*") if path.is_file()}
    theirs = {path.relative_to(out) for path in walk(out).all_files()}
    changed = (
        name
        for name in sorted(ours)
        if (out / name).exists() and not filecmp.cmp(staged / name, out / name, shallow=False)
    )
    if name := min(theirs - ours, default=None) or next(changed, None):
        raise NeverrealError(
            f"{out} differs from the split that would be written, at {name}, "
            "so it is left as it is: give --out a new folder."
        )


def _move_missing(staged: Path, target: Path) -> None:
    if not target.exists():
        staged.rename(target)
    elif staged.is_dir():
        # The origin file claims the folder, and without `train` nothing loads half of it.
        for child in sorted(staged.iterdir(), key=lambda p: (p.name == "train", p.is_dir())):
            _move_missing(child, target / child.name)
