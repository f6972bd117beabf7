"""The `neverreal` command. Subcommands load only when they are asked for."""

import importlib
import warnings
from importlib.metadata import entry_points
from typing import Any

import click

from neverreal.errors import NeverrealError

_OWN_COMMANDS = ("serve", "generate", "classify", "export")
_PLUGINS = "neverreal.commands"
_EXTRA_BY_MODULE = {
    "ray": "ray",
    **dict.fromkeys(("ts", "model_archiver", "yaml"), "torchserve"),
    **dict.fromkeys(
        (
            *("filelock", "jinja2", "matplotlib", "onnx", "safetensors", "scipy", "sklearn"),
            *("joblib", "timm", "torch", "torchmetrics", "torchvision"),
            *("chardet", "clevercsv", "pyarrow"),
        ),
        "train",
    ),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_OWN_COMMANDS, *(plugin.name for plugin in entry_points(group=_PLUGINS))]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _OWN_COMMANDS:
            return getattr(importlib.import_module(f"neverreal.cli.{cmd_name}"), cmd_name)
        for plugin in entry_points(group=_PLUGINS, name=cmd_name):
            try:
                return plugin.load()
            except ModuleNotFoundError as error:
                return _unavailable(cmd_name, _install_advice(error))
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            raise _one_line(f"{error.format_message()} See `{command} --help`.", 2) from None
        except NeverrealError as error:
            raise _one_line(str(error)) from None
        except ModuleNotFoundError as error:
            raise _one_line(_install_advice(error)) from None
        except MemoryError:
            raise _one_line(
                "Out of memory. Close other programs, or allow this one more."
            ) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            raise _one_line(f"{error.strerror or error}{where}") from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


def _one_line(message: str, exit_code: int = 1) -> click.ClickException:
    error = click.ClickException(" ".join(line.strip() for line in message.splitlines()))
    error.exit_code = exit_code  # type: ignore[misc]
    return error


def _install_advice(error: ModuleNotFoundError) -> str:
    module = (error.name or "").partition(".")[0]
    if module not in _EXTRA_BY_MODULE:
        raise error
    install = f"pip install 'neverreal[{_EXTRA_BY_MODULE[module]}]'"
    return f"This needs {module}: run `make setup` in a checkout, or else `{install}`."


def _unavailable(name: str, advice: str) -> click.Command:
    def refuse() -> None:
        raise NeverrealError(advice)

    anything = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, anything, refuse, help=advice)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="neverreal")
def main() -> None:
    """Can a classifier learn from images that were never real?"""
    warnings.filterwarnings("ignore", module="PIL")  # about metadata that the decoder does without
