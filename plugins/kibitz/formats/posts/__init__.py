"""This package reads files of posts and their comments, in JSON, Parquet or tables."""

from kibitz.formats.posts.readers import is_post_file, read_posts
from kibitz.formats.posts.reply import MAX_POST_LENGTH, PostFile, Reply

__all__ = ["MAX_POST_LENGTH", "PostFile", "Reply", "is_post_file", "read_posts"]
