"""The losses. They read a model's output record, and never ask which model made it."""
