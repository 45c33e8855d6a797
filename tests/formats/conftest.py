import pytest

from kibitz.formats import CommentFile, read_comments


@pytest.fixture
def read_as(tmp_path):
    """Return a function that writes text or bytes to a named file, and reads its comments."""

    def read(name: str, content: str | bytes, **columns: str) -> CommentFile:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_comments(tmp_path / name, **columns)

    return read
