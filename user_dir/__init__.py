"""Pass this folder to fairseq as `--user-dir`."""

from kibitz import fairseq_patches, plugins  # noqa: F401

fairseq_patches.report_errors_plainly()
