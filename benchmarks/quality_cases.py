"""The public tables of the quality benchmark, with the target metrics of each."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from garf_spark.core.settings import Settings
from garf_spark.workflows.scoring import RepairCounts

# On a clean table, the target is at most one harmed cell in this many, but this many are always allowed.
CELLS_PER_ALLOWED_HARM = 10_000
MIN_ALLOWED_HARM = 2


@dataclass(frozen=True)
class QualityCase:
    name: str
    dirty_path: Path
    truth_path: Path
    # The minimum of "precision", "recall" or "f1".
    targets: dict[str, float] = field(default_factory=dict)
    unscored_columns: tuple[str, ...] = ()
    min_probability: float = Settings().min_probability

    @property
    def is_clean(self) -> bool:
        """Whether the table has no known errors, so that only harm is measured."""
        return self.dirty_path == self.truth_path

    def format_target_status(self, counts: RepairCounts) -> str:
        """Return "met" or "MISSED" for `counts`, followed by the targets."""
        if self.is_clean:
            max_harm = max(counts.cell_count // CELLS_PER_ALLOWED_HARM, MIN_ALLOWED_HARM)
            return f"{'met' if counts.harm_count <= max_harm else 'MISSED':6} harm <= {max_harm}"
        if not self.targets:
            return ""
        is_met = all(getattr(counts, metric) >= minimum for metric, minimum in self.targets.items())
        target_list = ", ".join(f"{metric} {minimum:.2f}" for metric, minimum in self.targets.items())
        return f"{'met' if is_met else 'MISSED':6} {target_list}"


def list_public_cases(data_directory: Path) -> list[QualityCase]:
    """Return the cases in pairs/, clean/ and ml/ under `data_directory`."""

    def create_case(name: str, unscored_columns: tuple[str, ...] = (), **targets: float) -> QualityCase:
        table_name, _, variant = name.partition("/")
        directory = data_directory / "pairs" / table_name
        dirty_path = directory / f"{variant or 'dirty'}.csv"
        return QualityCase(name, dirty_path, directory / "clean.csv", targets, unscored_columns)

    flights = create_case("flights", precision=0.95, recall=0.38)
    clean_paths = {
        f"{name}/clean": data_directory / "pairs" / name / "clean.csv" for name in ("hosp", "food")
    }
    for subdirectory in ("clean", "ml"):
        clean_paths |= {path.stem: path for path in sorted((data_directory / subdirectory).glob("*.csv"))}
    return [
        create_case("hosp", precision=0.99, recall=0.84),
        create_case("hosp/dirty50", precision=0.98, recall=0.78),
        create_case("hosp/dirty90", precision=0.97, recall=0.72),
        create_case("food", precision=0.98, recall=0.80),
        create_case("food/dirty50", precision=0.98, recall=0.78),
        create_case("food/dirty90", precision=0.97, recall=0.72),
        create_case("hospital", precision=0.99, f1=0.94),
        create_case("facilities", precision=0.98, f1=0.80),
        create_case("tax", precision=0.95, f1=0.70),
        flights,
        QualityCase("flights@0.3", flights.dirty_path, flights.truth_path, {"f1": 0.66}, min_probability=0.3),
        # No cell of `ounces` has the expected format, and the only errors in `ibu` are N/A for a blank.
        create_case("beers", unscored_columns=("ounces", "ibu"), precision=0.95, f1=0.80),
        *(QualityCase(name, path, path) for name, path in clean_paths.items()),
    ]


def list_real_cases(data_directory: Path) -> list[QualityCase]:
    """Return the tables in real/ under `data_directory`, taken as correct, and the generated orders table."""
    orders_directory = data_directory / "orders"
    return [
        *(QualityCase(path.stem, path, path) for path in sorted((data_directory / "real").glob("*.[ct]sv"))),
        QualityCase(
            "orders", orders_directory / "orders_dirty.parquet", orders_directory / "orders_clean.parquet"
        ),
    ]
