"""This package writes through any server of OpenAI's chat protocol. docs/remote.md describes it.

client.py       sends one request, and decides which key may go where
messages.py     words a request, and reads the comments out of an answer
model.py        is the model and the writer of such a pipeline
"""
