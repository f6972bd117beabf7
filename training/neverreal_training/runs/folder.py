"""The folder given as `--out`: who may use it, and what is already done there.

run.json              the options that everything in the folder was computed with
jobs.json             the settings of each job
jobs/NAME/            one job's checkpoint and outputs
jobs/NAME/done.json   its receipt, written last
superseded/N/         jobs and outputs as they were before other settings replaced them
"""

import errno
import itertools
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter, ValidationError

from neverreal.errors import NeverrealError
from neverreal.files import write_atomically
from neverreal_training.runs.job import Job, Receipt

FORMAT = 2
RECEIPT = "done.json"
MODEL = "model"

_JOBS = "jobs"
_STATE = "run.json"
_DEFINITIONS = "jobs.json"
_SUPERSEDED = "superseded"
_OUTPUTS = (
    MODEL,
    "results.json",
    "results.csv",
    "report.html",
    "predictions.csv",
    "split.csv",
    "copies.csv",
)


class Definition(BaseModel):
    """What a job's folder was computed with."""

    settings: dict[str, Any]
    needs: list[str]

    @classmethod
    def of(cls, job: Job) -> "Definition":
        needs = [need.name for need in job.needs]
        return cls(settings=json.loads(json.dumps(job.settings)), needs=needs)


_Definitions = TypeAdapter(dict[str, Definition])


class State(BaseModel):
    format: int = FORMAT
    settings: dict[str, Any] = {}
    sizes: list[int] = []  # of the results last written
    seeds: list[int] = []
    seconds: float = 0.0
    model: str = ""  # the job whose model is at `model`
    hardware: list[str] = []
    threads: dict[str, int] = {}  # of each job that may take several


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.jobs = path / _JOBS
        self.state = self._read_state()
        self.adopted = False
        stored = path / _DEFINITIONS
        try:
            self.definitions = _Definitions.validate_json(stored.read_bytes())
        except FileNotFoundError:
            self.definitions = {}
        except ValidationError as error:
            raise NeverrealError(f"{stored} is damaged: give another --out.") from error

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["RunFolder"]:
        """Hold the folder against other runs. The system lets go if this process dies."""
        if path.exists() and not path.is_dir():
            raise NeverrealError(f"{path} is a file: give a folder as --out.")
        try:
            path.mkdir(parents=True, exist_ok=True)
            with _locked(path):
                yield cls(path)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise NeverrealError(
                f"The disk is full ({error.strerror}) at {error.filename or path}: make room, "
                "then run the same command to go on from the last checkpoint."
            ) from error

    def require(self, settings: Mapping[str, Any]) -> None:
        """Refuse, by name, settings that differ from those the folder was started with."""
        for name, wanted in json.loads(json.dumps(settings)).items():
            held = self.state.settings.get(name, wanted)
            if held != wanted:
                name, held, wanted = _first_difference(name, held, wanted)
                raise NeverrealError(
                    f"{self.path} holds a run whose {name} is {_show(held)}, not {_show(wanted)}: "
                    "go on with the same as before, or give another --out."
                )
            self.state.settings[name] = wanted

    def require_growth(self, sizes: Sequence[int], seeds: Sequence[int], folds: int) -> None:
        """Results are only ever replaced by results that include them."""
        if not set(self.state.sizes) <= set(sizes):
            both = ",".join(map(str, sorted({*self.state.sizes, *sizes})))
            raise NeverrealError(
                f"{self.path} holds results at sizes that this run would drop: "
                f"give --sizes {both}, or another --out."
            )
        if len(seeds) < len(self.state.seeds):
            raise NeverrealError(
                f"{self.path} holds results of seeds that this run would drop: "
                f"give --seeds {len(self.state.seeds) // (folds or 1)} or more, or another --out."
            )

    def adopt(self, jobs: Sequence[Job]) -> str | None:
        """Record the settings of `jobs`, setting aside whatever was computed with others.

        Returns a sentence on what was set aside, if anything was.
        """
        wanted = {job.name: Definition.of(job) for job in jobs}
        changed = [name for name in wanted if self.definitions.get(name) != wanted[name]]
        changed = [n for n in changed if n in self.definitions or (self.jobs / n).exists()]
        stale = [name for name in self._with_users(changed) if (self.jobs / name).exists()]
        sentence = None
        if stale or self.state.format < FORMAT:
            kept = self._set_aside(stale)
            if stale:
                sentence = (
                    f"The settings have changed ({self._change(changed[0], wanted)}), so "
                    f"{len(stale)} of the jobs will be redone. What they made is kept in {kept}."
                )
        self.definitions |= wanted
        write_atomically(self.path / _DEFINITIONS, _Definitions.dump_json(self.definitions))
        self.state.format, self.adopted = FORMAT, True
        self.save()
        return sentence

    def _with_users(self, names: Sequence[str]) -> list[str]:
        """`names`, then the jobs here that were computed from them."""
        found = list(names)
        for name in found:
            users = (user for user, held in self.definitions.items() if name in held.needs)
            found += [user for user in users if user not in found]
        return found

    def _change(self, job: str, wanted: Mapping[str, Definition]) -> str:
        held = self.definitions.get(job)
        if held is None or held.settings == wanted[job].settings:
            return f"for {job}"
        name, before, now = _first_difference(job, held.settings, wanted[job].settings)
        if isinstance(before, dict) or isinstance(now, dict):
            return f"for {name}"
        return f"{name} was {_show(before)}, and is {_show(now)}"

    def _set_aside(self, jobs: Sequence[str]) -> Path:
        folders = (self.path / _SUPERSEDED / str(number) for number in itertools.count(1))
        kept = next(folder for folder in folders if not folder.exists())
        (kept / _JOBS).mkdir(parents=True)
        for path in (self.path / name for name in (_STATE, *_OUTPUTS)):
            if path.exists():
                (shutil.copytree if path.is_dir() else shutil.copy)(path, kept / path.name)
        if self.state.model in jobs:
            self.state.model = ""
            self.save()
        for job in reversed(jobs):  # users first, so that a kill leaves none without its cause
            (self.jobs / job).rename(kept / _JOBS / job)
        return kept

    def save(self) -> None:
        write_atomically(self.path / _STATE, self.state.model_dump_json(indent=2).encode())

    def is_done(self, job: str) -> bool:
        return (self.jobs / job / RECEIPT).exists()

    def holds(self, job: Job) -> bool:
        """Whether it is done, and with these very settings."""
        return self.is_done(job.name) and self.definitions.get(job.name) == Definition.of(job)

    def mark_done(self, job: str, receipt: Receipt) -> None:
        (self.jobs / job).mkdir(parents=True, exist_ok=True)  # a job may have sent no file
        write_atomically(self.jobs / job / RECEIPT, receipt.model_dump_json(indent=2).encode())

    def receipts(self) -> dict[str, Receipt]:
        return {
            path.parent.name: Receipt.model_validate_json(path.read_bytes())
            for path in sorted(self.jobs.glob(f"*/{RECEIPT}"))
        }

    def publish_model(self, export_job: str) -> Path:
        """Copy a job's model to `model`, where no reader ever finds half of one."""
        source, target = self.jobs / export_job / MODEL, self.path / MODEL
        if self.state.model != export_job or not target.exists():
            new, old = self.path / ".model.new", self.path / ".model.old"
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)
            new.mkdir()
            for path in source.iterdir():
                write_atomically(new / path.name, path.read_bytes())
            if target.exists():
                target.rename(old)
            new.rename(target)
            shutil.rmtree(old, ignore_errors=True)
            self.state.model = export_job
            self.save()
        return target

    def _read_state(self) -> State:
        path = self.path / _STATE
        if not path.exists():
            for name in (_JOBS, *_OUTPUTS):
                if (self.path / name).exists():
                    raise NeverrealError(
                        f"{self.path / name} is not part of a run that can be resumed, and would "
                        "be overwritten: move it, or give another --out."
                    )
            return State()
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] <= FORMAT:
                return State.model_validate(fields)
        except (ValueError, ValidationError, KeyError, TypeError) as error:
            raise NeverrealError(
                f"{path} is damaged or belongs to another program: give another --out."
            ) from error
        raise NeverrealError(
            f"{self.path} has format {fields['format']} and this neverreal reads up to {FORMAT}: "
            "go on with the version that started it, or give another --out."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise NeverrealError(
            f"Another run is using {folder}: wait for it to end, or give another --out."
        ) from None
    with lock:
        yield


def _first_difference(name: str, held: Any, wanted: Any) -> tuple[str, Any, Any]:
    if not (isinstance(held, dict) and isinstance(wanted, dict)):
        return name, held, wanted
    key = next((key for key in {**held, **wanted} if held.get(key) != wanted.get(key)), "")
    return _first_difference(f"{name}.{key}", held.get(key), wanted.get(key))


def _show(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unset" if value is None else str(value)
