"""This package leads from a context to chosen comments. docs/stages.md follows one through it.

records.py      what the stages pass on, and what a proposer, a filter and a scorer must have
abilities.py    what the fronts and the server may ask of a model and of its pipeline
flow.py         runs the stages in turn
writer.py       proposes the model's own draws, and index.py real comments
filters.py      refuses what may not be shown
scorers.py      scores the rest, with likelihood.py and reranker/
selection.py    keeps a varied set of the best
model.py        lets the stages use a trained network on plain text
remote/         stands in for that and for writer.py, with a model behind a server
"""

from kibitz.process import host_left_alone

with host_left_alone():
    from kibitz.pipeline.flow import Pipeline
    from kibitz.pipeline.records import Answer, Candidate, Context, Filter, Prompt, Proposer, Scorer

__all__ = ["Answer", "Candidate", "Context", "Filter", "Pipeline", "Prompt", "Proposer", "Scorer"]
