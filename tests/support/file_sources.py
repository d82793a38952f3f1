"""Opening input files without Spark."""

from garf_spark.core.settings import Settings
from garf_spark.formats.detection import open_source
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG
from garf_spark.formats.listing import list_input_files


def open_input(path, config=DEFAULT_IO_CONFIG, **settings):
    return open_source(list_input_files(str(path)), Settings.from_keywords(**settings), config)
