"""Options that several commands share. Every setting becomes a flag."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from crowdmatch import machine
from crowdmatch.settings import GROUPS, Settings, load_settings
from crowdmatch.store.disk import require_local

Command = Callable[..., None]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
YEARS = range(1900, 3000)
# Libraries read these when they are imported, and some would count the host's cores.
THREAD_LIMITS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class _Day(click.ParamType[date]):
    name = "YYYY-MM-DD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        with suppress(ValueError):
            if (day := date.fromisoformat(str(value))).year in YEARS:
                return day
        raise click.BadParameter(f"{value!r} is not a date such as 2027-01-31.", ctx, param)


class _Folder(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(require_local(Path(value)), param, ctx)


DAY = _Day()
FOLDER = _Folder(file_okay=False, path_type=Path)

home_option = click.option(
    "--home", type=FOLDER, required=True, help="The folder for the warehouse and the nights."
)
night_option = click.option("--date", "day", type=DAY, help="The night. Unset, the newest.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each setting, and call it with `settings`.

    Each name is a group of settings or a single one. With none, the command takes them all.
    """
    chosen = [
        setting
        for name in names or GROUPS
        for setting in (GROUPS[name].model_fields if name in GROUPS else [name])
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(config: Path | None, **options: Any) -> None:
            flags = {name: options.pop(name) for name in chosen}
            given = {
                name: ",".join(value) if isinstance(value, tuple) else value
                for name, value in flags.items()
                if value not in (None, ())
            }
            settings = load_settings(config, given)
            for variable in THREAD_LIMITS:
                if settings.threads or (
                    machine.cores() != os.cpu_count() and variable not in os.environ
                ):
                    os.environ[variable] = str(settings.thread_count)
            command(settings=settings, **options)

        for name in reversed(chosen):
            _flag(name, Settings.model_fields[name])(run)
        about = "A TOML file of settings. Unset, crowdmatch.toml if there is one."
        return click.option("--config", type=FILE, help=about)(run)

    return decorate


def _flag(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    dashed, shape = name.replace("_", "-"), get_origin(field.annotation)
    has_default = field.default not in (None, {}, (), [])
    about = f"{field.description}  [default: {field.default}]" if has_default else field.description
    if field.annotation is bool:
        return click.option(f"--{dashed}/--no-{dashed}", name, default=None, help=about)
    metavar = "KEY=VALUE" if shape is dict else "VALUE"
    if shape is Literal:
        metavar = f"[{'|'.join(map(str, get_args(field.annotation)))}]"
    repeats = shape in (dict, list, tuple)
    return click.option(f"--{dashed}", name, metavar=metavar, multiple=repeats, help=about)
