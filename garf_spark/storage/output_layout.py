"""The names of the entries of an output directory. They are a stored format."""

OUTPUT_FORMAT_NAME = "garf-output"
OUTPUT_FORMAT_VERSION = 1

SUMMARY_FILE = "summary.json"
REPAIRS_DIRECTORY = "repairs.parquet"
FINDINGS_FILE = "findings.parquet"
QUARANTINE_DIRECTORY = "quarantine.parquet"
REPORT_FILE = "report.html"
TREE_FILE = "tree.json"
MODEL_DIRECTORY = "model"
# Inside a model directory.
MANIFEST_FILE = "manifest.json"
