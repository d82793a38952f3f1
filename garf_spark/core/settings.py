"""The settings of a run, which come from command-line flags, Python keywords or a YAML file."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.setting_fields import (
    create_choice_parser,
    create_integer_parser,
    define_setting,
    normalize_fields,
    parse_ascii_character,
    parse_boolean,
    parse_change_limit,
    parse_encoding,
    parse_label,
    parse_names,
    parse_path,
    parse_probability,
    parse_sql_condition,
    parse_table,
    parse_tables,
)

TRAINERS = ("auto", "local", "horovod", "torch")
MAX_SAMPLE_ROWS = 5_000_000
CSV_SETTINGS = ("encoding", "delimiter", "escape", "header_line", "header")
# They have no effect on a job that only learns.
REPAIR_SETTINGS = ("reference", "quarantine", "metrics_table", "table_name", "run_id")
TRAINING_SETTINGS = ("trainer", "workers", "checkpoints", "sample_rows", "training_seconds")


@dataclass(frozen=True)
class Settings:
    """Validated settings. The field names are public: they are the keywords, flags and YAML keys."""

    key: tuple[str, ...] = define_setting((), parse_names, "columns that identify a row")
    columns: tuple[str, ...] = define_setting((), parse_names, "repair only these columns")
    exclude: tuple[str, ...] = define_setting((), parse_names, "columns to ignore")
    where: str | None = define_setting(
        None,
        parse_sql_condition,
        "Spark SQL condition that selects the rows to process; clean still uses all rows as evidence",
        per_run=True,
    )
    by: tuple[str, ...] = define_setting(
        (), parse_names, "count the evidence separately for each value of these columns, such as a tenant"
    )
    rules: str | None = define_setting(
        None, parse_path, "YAML file of user rules and protected values", per_run=True
    )
    corrections: str | None = define_setting(
        None, parse_table, "table of corrected rows: the key or position, and other columns", per_run=True
    )
    reference: tuple[str, ...] = define_setting(
        (), parse_tables, "trusted tables, by path or catalog name", per_run=True
    )
    quarantine: bool = define_setting(
        False, parse_boolean, "also write the rows that still have a defect, with the reasons", per_run=True
    )
    metrics_table: str | None = define_setting(
        None, parse_path, "path or catalog name of a table to append the run's metrics to", per_run=True
    )
    table_name: str | None = define_setting(
        None,
        parse_label,
        "name of the input in the metrics table (default: a lake table's own)",
        per_run=True,
    )
    run_id: str | None = define_setting(
        None,
        parse_label,
        "id of the run; a retry with the same id replaces its metrics (default: random)",
        per_run=True,
    )
    min_probability: float = define_setting(
        0.9, parse_probability, "minimum probability to apply a repair; below it, only suggest it", float
    )
    normalize: bool = define_setting(
        True, parse_boolean, "rewrite padding, encodings, case, formats and aliases to the column's own form"
    )
    seed: int = define_setting(
        0, create_integer_parser(0, 2**31 - 1), "random seed; the same seed gives the same result", int
    )
    sample_rows: int = define_setting(
        50_000, create_integer_parser(1, MAX_SAMPLE_ROWS), "maximum SeqGAN training rows per worker", int
    )
    training_seconds: int | None = define_setting(
        None,
        create_integer_parser(1, 86_400),
        "time budget of SeqGAN training and rule search (default: by the table and the hardware)",
        int,
        per_run=True,
    )
    max_rounds: int = define_setting(
        4, create_integer_parser(1, 100), "maximum number of co-cleaning rounds", int
    )
    trainer: str = define_setting(
        "auto",
        create_choice_parser(TRAINERS),
        f"SeqGAN training backend: {', '.join(TRAINERS)}",
        per_run=True,
    )
    workers: int | None = define_setting(
        None,
        create_integer_parser(1, 1024),
        "number of training processes (default: one per GPU or task slot)",
        int,
        per_run=True,
    )
    checkpoints: str | None = define_setting(
        None, parse_path, "directory of per-epoch checkpoints, from which training resumes", per_run=True
    )
    scratch: str | None = define_setting(
        None, parse_path, "directory for intermediate data, reachable from every executor", per_run=True
    )
    report_values: bool = define_setting(True, parse_boolean, "show cell values in the report")
    update: bool = define_setting(
        False, parse_boolean, "add the input's rows to the saved model", per_run=True
    )
    overwrite: bool = define_setting(False, parse_boolean, "replace an earlier result of garf", per_run=True)
    in_place: bool = define_setting(
        False, parse_boolean, "update the Delta or Iceberg input with one MERGE; requires --key", per_run=True
    )
    single_writer: bool = define_setting(
        False, parse_boolean, "with --in-place: declare that the table has no concurrent writer", per_run=True
    )
    dry_run: bool = define_setting(
        False, parse_boolean, "write the audit table and the report, but no cleaned table", per_run=True
    )
    max_changes: int | str | None = define_setting(
        None,
        parse_change_limit,
        "write no table if more cells would change, such as 2% or 1000 (default with --in-place: 5%)",
        per_run=True,
    )
    snapshot: int | None = define_setting(
        None,
        create_integer_parser(0, 2**63 - 1),
        "read this Delta version or Iceberg snapshot id",
        int,
        per_run=True,
    )
    encoding: str = define_setting(
        "utf-8",
        parse_encoding,
        "encoding of CSV input and output; a byte order mark overrides it",
        per_run=True,
    )
    delimiter: str | None = define_setting(
        None,
        parse_ascii_character,
        "CSV delimiter (default: detected among , ; tab | and Ctrl-A)",
        per_run=True,
    )
    escape: str = define_setting(
        '"',
        parse_ascii_character,
        "character that escapes a quote in a quoted CSV cell; Spark writes \\",
        per_run=True,
    )
    header_line: int | None = define_setting(
        None,
        create_integer_parser(1, 10_000),
        "line number of the CSV header (default: detected below any title lines)",
        int,
        per_run=True,
    )
    header: bool = define_setting(
        True, parse_boolean, "the CSV input has a header; otherwise columns are _c0, _c1, ...", per_run=True
    )

    def __post_init__(self) -> None:
        normalize_fields(self)
        if conflicting_names := [name for name in self.columns if name in self.exclude]:
            raise GarfError(
                f"Column {conflicting_names[0]!r} is in both columns and exclude. Name it in only one."
            )
        if self.trainer == "local" and (self.workers or 1) > 1:
            raise GarfError(
                f"The trainer 'local' runs one process, but workers is {self.workers}. "
                "Set trainer to horovod or torch."
            )
        if self.delimiter in ('"', self.escape):
            raise GarfError(
                f"The delimiter {self.delimiter!r} is the quote or escape character. Give another delimiter."
            )

    def validate_in_place(self) -> None:
        """Raise GarfError unless `key` can identify the rows of an in-place run."""
        if not self.key:
            raise GarfError("An in-place run matches rows by a key. Name the key columns with --key.")
        if repairable_keys := [name for name in self.key if name in self.columns]:
            raise GarfError(
                f"An in-place run cannot repair its key. Remove {repairable_keys[0]!r} from --columns."
            )

    def validate_unversioned_input(self, table: str) -> None:
        """Reject `in_place` and `snapshot` for the input `table`, which is neither Delta nor Iceberg."""
        if self.in_place or self.snapshot is not None:
            flag = "--in-place" if self.in_place else "--snapshot"
            raise GarfError(f"{flag} needs a Delta or Iceberg table, and {table} is neither. Omit {flag}.")

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Settings:
        """Build settings from a user's or stored `keywords`. An unknown name raises GarfError."""
        valid_names = [setting.name for setting in fields(cls)]
        for name in keywords:
            if name not in valid_names:
                raise GarfError(f"There is no setting {name!r}. {suggest_name(name, valid_names)}")
        return cls(**keywords)

    def to_keywords(self) -> dict[str, Any]:
        """Return the settings under their public names, which are also their keys in every stored format."""
        return {
            "key": self.key,
            "columns": self.columns,
            "exclude": self.exclude,
            "where": self.where,
            "by": self.by,
            "rules": self.rules,
            "corrections": self.corrections,
            "reference": self.reference,
            "quarantine": self.quarantine,
            "metrics_table": self.metrics_table,
            "table_name": self.table_name,
            "run_id": self.run_id,
            "min_probability": self.min_probability,
            "normalize": self.normalize,
            "seed": self.seed,
            "sample_rows": self.sample_rows,
            "training_seconds": self.training_seconds,
            "max_rounds": self.max_rounds,
            "trainer": self.trainer,
            "workers": self.workers,
            "checkpoints": self.checkpoints,
            "scratch": self.scratch,
            "report_values": self.report_values,
            "update": self.update,
            "overwrite": self.overwrite,
            "in_place": self.in_place,
            "single_writer": self.single_writer,
            "dry_run": self.dry_run,
            "max_changes": self.max_changes,
            "snapshot": self.snapshot,
            "encoding": self.encoding,
            "delimiter": self.delimiter,
            "escape": self.escape,
            "header_line": self.header_line,
            "header": self.header,
        }

    def derive_run_settings(self, **keywords: Any) -> Settings:
        """Return a saved model's settings with the `per_run` ones reset, overridden by `keywords`."""
        per_run_names = {setting.name for setting in fields(self) if setting.metadata["per_run"]}
        inherited = {name: value for name, value in self.to_keywords().items() if name not in per_run_names}
        return Settings.from_keywords(**(inherited | keywords))


def read_config_file(path: str) -> dict[str, Any]:
    """Return the setting keywords in the YAML file at `path`."""
    import yaml

    try:
        with Path(path).open("rb") as stream:
            content = yaml.safe_load(stream) or {}
    except (OSError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise GarfError(f"Cannot read the settings in {path}: {cause}. Give --config a YAML file.") from None
    if not isinstance(content, dict):
        raise GarfError(f"{path} is not a YAML mapping of settings. Write one `name: value` on each line.")
    return {str(name).replace("-", "_"): value for name, value in content.items()}
