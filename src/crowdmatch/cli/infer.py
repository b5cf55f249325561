"""The command for one file, with no Prefect and no warehouse."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from crowdmatch.cli.parameters import FILE, FOLDER, with_settings
from crowdmatch.cli.terminal import show, show_counts, show_each, showing_progress
from crowdmatch.errors import InputError
from crowdmatch.settings import Settings


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=FOLDER, required=True, help="The folder for the Parquet files.")
@click.option("--gold", type=FILE, help="Known answers: task_id, value.")
@click.option("--reviews", type=FILE, help="Experts' answers, such as a filled-in review sheet.")
@click.option("--tasks", type=FILE, help="Each task's category, kind, options and text.")
@with_settings("Reading", "Staging", "Truths and review", "Users", "threads")
def infer(file: Path, out: Path, settings: Settings, **extras: Path | None) -> None:
    """Infer truths, reliability and a review queue from one file of answers, or an export."""
    if (out / "manifest.json").exists():
        raise InputError(f"{out} holds a published night; give another --out.")
    with showing_progress("infer"):
        from crowdmatch.api import infer_snapshot
        from crowdmatch.inference.quality import convergence_notes
        from crowdmatch.schemas import OUTPUTS
        from crowdmatch.staging import read_logs, stage
        from crowdmatch.store.publishing import write_tables
        from crowdmatch.store.scanning import INFER_SUMMARY, ONLY_IN_NIGHTS

        snapshot = stage(read_logs(file, settings, **extras), settings)
        was_answered = snapshot.answers.height or snapshot.corrections.height
        if not (was_answered or snapshot.counts.rows_rejected["answers"]):
            raise InputError(" ".join([f"There are no answers in {file}.", *snapshot.decisions]))
        result = infer_snapshot(snapshot, settings)
        tables = {name: getattr(result, name) for name in OUTPUTS if name not in ONLY_IN_NIGHTS}
        out.mkdir(parents=True, exist_ok=True)
        write_tables(out, tables)
        notes = [*convergence_notes(result.quality), *result.decisions]
        as_of = snapshot.as_of and snapshot.as_of.isoformat()
        said = {"warnings": result.warnings, "notes": notes, "as_of": as_of}
        summary = json.dumps(said | asdict(snapshot.counts), indent=2)
        (out / INFER_SUMMARY).write_text(summary + "\n", encoding="utf-8")
    show_counts(snapshot.counts, {name: table.height for name, table in tables.items()}, [])
    show_each("Note", notes)
    show_each("Warning", result.warnings, "yellow")
    show("Folder", out)
