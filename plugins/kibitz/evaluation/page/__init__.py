"""This package writes a report as one HTML file that needs no network and runs no script."""

from kibitz.evaluation.page.document import check_page_path, write_page

__all__ = ["check_page_path", "write_page"]
