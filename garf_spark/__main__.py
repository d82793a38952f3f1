import sys

from garf_spark.cli import main

sys.exit(main())
