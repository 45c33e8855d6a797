"""This package serves a model over HTTP and a WebSocket, with a player page."""
