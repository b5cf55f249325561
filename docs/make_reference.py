"""Print the reference page: `python docs/make_reference.py > docs/reference.md`."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

import polars as pl
from pydantic.fields import FieldInfo

from crowdmatch.schemas import INPUTS, OUTPUTS, Column, Table
from crowdmatch.settings import GROUPS

SETTINGS_INTRO = """\
A setting such as `review_budget` can be given in four ways. Of the first three, the later wins.

| where | example |
| --- | --- |
| `crowdmatch.toml`, or the file given to `--config` | `review_budget = 50` |
| a variable | `CROWDMATCH_REVIEW_BUDGET=50` |
| a flag | `--review-budget 50` |
| a keyword of `infer` or `recommend`, which read no file or variable | `review_budget=50` |

In a variable or flag, a list is `a,b` and a mapping is `a=1,b=2`. An unknown name is an error."""


def type_name(column: Column) -> str:
    if column.dtype.is_integer():
        return "integer"
    if column.dtype.is_float():
        return "number"
    names = {pl.Boolean: "true or false", pl.Datetime: "time", pl.List: "list of text"}
    return names.get(column.dtype.base_type(), "text")


def table_lines(table: Table, presence: str) -> Iterator[str]:
    yield f"### `{table.name}`\n\nA row is {table.row}.\n"
    yield f"| column | type | {presence} | meaning |\n| --- | --- | --- | --- |"
    for column in table.columns:
        required = "yes" if column.required else ""
        yield f"| `{column.name}` | {type_name(column)} | {required} | {column.meaning} |"
    yield ""


def setting_line(name: str, field: FieldInfo) -> str:
    default = "" if field.default in (None, {}, (), []) else f"`{field.default}`"
    meaning = field.description or ""
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
    default = default.lower() if field.annotation is bool else default
    return f"| `{name}` | {default} | {meaning.replace('|', '&#124;')} |"


def lines() -> Iterator[str]:
    yield "# Tables and settings\n\n<!-- Written by make_reference.py. -->\n"
    yield "## Input tables\n\nEvery table is optional. See also [your own logs](inputs.md).\n"
    for table in INPUTS.values():
        yield from table_lines(table, "required")
    yield "## Output tables\n\nEach is a Parquet file, written every night, empty if need be.\n"
    for table in OUTPUTS.values():
        yield from table_lines(table, "never null")
    yield f"## Settings\n\n{SETTINGS_INTRO}"
    for title, group in GROUPS.items():
        yield f"\n### {title}\n\n| setting | default | meaning |\n| --- | --- | --- |"
        yield from (setting_line(name, field) for name, field in group.model_fields.items())


if __name__ == "__main__":
    print(*lines(), sep="\n")
