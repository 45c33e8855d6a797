"""The default labeller."""

DEFAULT_ADVICE = (
    "The default labeller only looks words up in a list, and is the weakest of the three. "
    "For better labels, fit one with `kibitz label --fit LABELLED.jsonl --out DIR` and pass "
    "`--labeller DIR`, or pass the name of a Hugging Face classifier."
)
