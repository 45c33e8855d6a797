"""Pass this folder to fairseq as `--user-dir`."""

from kibitz import plugins  # noqa: F401
from kibitz.training.patches import report_errors_plainly

report_errors_plainly()
