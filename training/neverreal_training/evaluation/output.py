"""An evaluation in the terminal, and as files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from neverreal.files import write_atomically
from neverreal.terminal import printable
from neverreal_training.data.listing import csv_bytes
from neverreal_training.data.wording import counted
from neverreal_training.evaluation.run import Answer, Outcome
from neverreal_training.evaluation.scores import Evaluation
from neverreal_training.report.html import environment
from neverreal_training.report.tables import percent

PAGE = "evaluation.html"
MISTAKES_SHOWN = 48
_MOST_CLASSES_IN_A_MATRIX = 12
_MOST_WARNINGS = 12


def print_evaluation(result: Evaluation) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(
        f"The {printable(result.classifier)} classifier, on {counted(result.images, 'image')}: "
        f"{result.scored}.",
        soft_wrap=True,
    )
    console.print(_scores_table(result))
    if len(result.classes) <= _MOST_CLASSES_IN_A_MATRIX:
        console.print(_confusion_table(result))
    else:
        console.print("The confusion matrix is too wide to print: --json and --out give it.")
    if result.unfamiliar:
        console.print(f"It found {result.unfamiliar:,} of these images unfamiliar.")
    for warning in result.warnings[:_MOST_WARNINGS]:
        console.print(Text.assemble(("Warning: ", "yellow"), printable(warning)), soft_wrap=True)
    if rest := result.warnings[_MOST_WARNINGS:]:
        console.print(f"--json and --out give {counted(len(rest), 'more warning')}.")


def _scores_table(result: Evaluation) -> Table:
    always = f"Always {printable(result.majority_label)}"
    headings = ("Images", "%", "95% interval", always)
    table = Table(
        Column("", overflow="fold"),
        *(Column(heading, justify="right", overflow="fold") for heading in headings),
        box=box.SIMPLE_HEAD,
    )

    def add(name: str, images: int, value: float, low: float, high: float, rival: str) -> None:
        table.add_row(name, f"{images:,}", percent(value), f"{percent(low)}–{percent(high)}", rival)

    balanced = (result.balanced_accuracy, result.balanced_low, result.balanced_high)
    add("Balanced accuracy", result.images, *balanced, percent(result.majority_balanced))
    plain = (result.accuracy, result.low, result.high)
    add("Accuracy", result.images, *plain, percent(result.majority))
    for each in result.per_class:
        add(f"  {printable(each.label)}", each.images, each.accuracy, each.low, each.high, "")
    return table


def _confusion_table(result: Evaluation) -> Table:
    """Columns are numbered, because names would not fit."""
    table = Table(
        Column("Label \\ answer", overflow="fold"),
        *(Column(f"[{n + 1}]", justify="right", no_wrap=True) for n in range(len(result.classes))),
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
    )
    for number, (name, row) in enumerate(zip(result.classes, result.confusion, strict=True), 1):
        table.add_row(f"[{number}] {printable(name)}", *(str(count or "·") for count in row))
    return table


def write_files(outcome: Outcome, out: Path) -> None:
    result = outcome.evaluation
    wrong = sum(answer.correct is False for answer in outcome.answers)
    template = environment().get_template(PAGE)
    page = template.render(result=result, wrong=wrong, mistakes=worst_mistakes(outcome.answers))
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "evaluation.json", f"{result.model_dump_json(indent=1)}\n".encode())
    write_atomically(out / "answers.csv", csv_bytes(_rows(outcome)))
    write_atomically(out / PAGE, page.encode())


def worst_mistakes(answers: list[Answer]) -> list[Answer]:
    """Those that gave the label the least chance. Specimens take turns, so none fills the page."""
    wrong = [answer for answer in answers if answer.correct is False]
    wrong.sort(key=lambda answer: answer.prediction.probabilities[answer.label])
    taken: Counter[int] = Counter()
    turns = []
    for rank, answer in enumerate(wrong):
        turns.append((taken[answer.group], rank))
        taken[answer.group] += 1
    return [wrong[rank] for rank in sorted(rank for _, rank in sorted(turns)[:MISTAKES_SHOWN])]


def _rows(outcome: Outcome) -> Iterator[list[object]]:
    classes = outcome.evaluation.classes
    columns = ["path", "label", "answer", "correct", "confidence", "familiar", "note"]
    yield [*columns, *(f"p({name})" for name in classes)]
    for each in sorted(outcome.answers, key=lambda answer: answer.path):
        said = each.prediction
        chances = {name: round(chance, 6) for name, chance in said.probabilities.items()}
        note = "unknown label" if each.correct is None else "learned from" if each.learned else ""
        first = [each.path, each.label, said.label, each.correct, chances[said.label]]
        yield [*first, said.familiar, note, *chances.values()]
    for path, reason in outcome.unreadable:
        yield [path, *[None] * 5, f"unreadable: {reason}", *[None] * len(classes)]
