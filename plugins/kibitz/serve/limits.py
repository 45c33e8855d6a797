"""This module sets the server's limits. docs/serving.md states each of them."""

MAX_BODY = 4 * 2**20  # bytes in a request, or in a WebSocket message
MAX_FILE_BODY = 64 * 2**20  # for the player's comment files and tracks
MAX_UNREAD = 16 * 2**20  # bytes held for a client that sends ahead of the model
MAX_N = 50  # comments asked for in one request
MAX_CONTEXT = 1000  # comments in a request, or waiting for a live stream's next tick
MAX_LINES = 5000  # of speech in a request, or held by a live stream
MAX_CANDIDATES = 500
MAX_FRAMES = 32
MAX_EVERY, MAX_DENSITY = 10, 300  # together, they keep a tick within MAX_N
QUEUE_SIZE = 64  # requests waiting for the model, unless --queue says otherwise
MAX_BATCH = 16  # waiting requests that the model takes at once
STOP_SECONDS = 3  # how long a stopping server goes on answering the requests that it has
