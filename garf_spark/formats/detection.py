"""Detection of an input's file format."""

from __future__ import annotations

import re

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.csv_source import CsvSource
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.formats.json_source import JSON_EXTENSIONS, JsonSource
from garf_spark.formats.listing import FileListing
from garf_spark.formats.parquet_source import ParquetSource
from garf_spark.formats.source import FileSource
from garf_spark.formats.text_io import get_extension, read_text
from garf_spark.storage import files

_KNOWN_EXTENSIONS = ("", "parquet", "orc", "snappy", "lz4", "deflate", *JSON_EXTENSIONS)
_JSON_OBJECT_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


def open_source(listing: FileListing, settings: Settings, config: IoConfig = DEFAULT_IO_CONFIG) -> FileSource:
    """Return the source for the format of the first input file.

    Both its content and its name are used, because Hive and Firehose write files without an extension.

    Args:
        listing: The files of the input.
        settings: The encoding and the CSV dialect.
        config: The sizes with which the source reads and writes.
    """
    path = listing.file_paths[0]
    try:
        with files.open_input_file(path) as stream:
            leading_bytes = stream.read(5)
            stream.seek(max(stream.size() - 4, 0))
            trailing_bytes = stream.read(3)
    except OSError as error:
        raise GarfError(f"Cannot read {path}: {error}. Check its permissions.") from error
    extension = get_extension(path, _KNOWN_EXTENSIONS).partition(".")[0]
    if leading_bytes == b"PAR1\x15" or extension == "parquet":
        return ParquetSource(listing, config)
    if leading_bytes[:3] == trailing_bytes == b"ORC" or extension == "orc":
        # Deferred, because it loads pyarrow's ORC library.
        from garf_spark.formats.orc_source import OrcSource

        return OrcSource(listing, config)
    if extension and extension not in JSON_EXTENSIONS:
        raise GarfError(
            f"{path} is compressed with Hadoop's {extension}. Recompress it with gzip, bzip2 or zstd."
        )
    if extension or _JSON_OBJECT_START.match(next(read_text(path, settings.encoding, 256), b"")):
        return JsonSource(listing, settings, config)
    return CsvSource(listing, settings, config)
