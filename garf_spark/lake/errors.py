"""Classify the errors of Delta, Iceberg and Databricks by their text. Exception types differ by session."""

from __future__ import annotations

import re

from garf_spark.core.errors import GarfError

_CONFLICT = re.compile(
    r"DELTA_CONCURRENT_|Concurrent(Append|Delete\w+|Write)Exception|MetadataChangedException"
    r"|CommitFailedException|Found (new )?conflicting|Missing required files to delete"
)
_EXPIRED_VERSION = re.compile(
    r"DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND|DELTA_VERSION_NOT_FOUND|DELTA_TRUNCATED_TRANSACTION_LOG"
    r"|Cannot time travel|Cannot find snapshot|FILE_NOT_EXIST|DELTA_FILE_NOT_FOUND|NotFoundException"
)
_ACCESS_POLICY = re.compile(
    r"(ROW_LEVEL_SECURITY|COLUMN_MASK)\w*_FEATURE_NOT_SUPPORTED|FGAC_TIME_TRAVEL_NOT_SUPPORTED"
)
_CONSTRAINT = re.compile(
    r"\[(?:DELTA_VIOLATE_CONSTRAINT_WITH_VALUES|DELTA_NOT_NULL_CONSTRAINT_VIOLATED|NOT_NULL_ASSERT_VIOLATION"
    r"|DELTA_EXCEED_CHAR_VARCHAR_LIMIT|EXCEED_LIMIT_LENGTH|DELTA_CANNOT_MODIFY_APPEND_ONLY"
    r"|DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED)\] (.*)"
)
_IDENTITY_COLUMN = re.compile(r"UPDATE on IDENTITY column (.*) is not supported")


class ConstraintViolationError(GarfError):
    """The table rejected a MERGE, which therefore committed nothing."""


def is_conflict(error: Exception) -> bool:
    """Return whether `error` is a write conflict, after which the MERGE can be retried."""
    return bool(_CONFLICT.search(f"{type(error).__name__} {error}"))


def is_version_expired(error: Exception) -> bool:
    """Return whether `error` is a read of a version that retention, VACUUM or expiry has removed."""
    return bool(_EXPIRED_VERSION.search(str(error)))


def is_access_policy_error(error: Exception) -> bool:
    """Return whether `error` comes from a row filter or column mask, which forbid time travel."""
    return bool(_ACCESS_POLICY.search(str(error)))


def is_char_padding_error(error: Exception) -> bool:
    """Return whether `error` is Delta's failure to resolve a MERGE through its CHAR padding."""
    return "DELTA_MERGE_RESOLVED_ATTRIBUTE_MISSING_FROM_INPUT" in str(error)


def find_identity_column(error: Exception) -> str | None:
    """Return the identity column whose assignment `error` rejects, if any."""
    match = _IDENTITY_COLUMN.search(str(error))
    return match[1] if match else None


def raise_constraint_violation(error: Exception, table_name: str) -> None:
    """Raise `ConstraintViolationError` if `error` reports a violated constraint of `table_name`."""
    match = _CONSTRAINT.search(str(error))
    if not match:
        return
    cause = match[1].partition(" violated by row")[0].partition(" SQLSTATE")[0].rstrip(".")
    if cause.startswith("CHECK constraint Generated Column"):
        cause = f"the generated column {cause.partition('Column ')[2]} would change without an audit row"
        remedy = "If it depends on the time zone, set spark.sql.session.timeZone to the writer's and retry."
    else:
        remedy = "Remove that constraint and retry."
    raise ConstraintViolationError(f"Nothing was written to {table_name}: {cause}. {remedy}") from error


def build_access_policy_error(table_name: str) -> GarfError:
    """Build the error for an operation that the access policy of `table_name` forbids."""
    return GarfError(
        f"{table_name} has a row filter or a column mask. It has no time travel, and a MERGE could write "
        "masked values back. Run without --in-place and --snapshot, or disable the policy during the "
        "run or undo."
    )
