"""This package offers trained models as Python objects, which `kibitz.load` returns."""

from pathlib import Path

from kibitz.process import host_left_alone

with host_left_alone():
    import torch

    from kibitz.core.precision import AUTO, INT8, placed
    from kibitz.corpus import moments, threads
    from kibitz.inference.commenter import Commenter
    from kibitz.inference.replier import Replier
    from kibitz.inference.reranker import Reranker
    from kibitz.inference.retrieval import index_path
    from kibitz.inference.untrained import backbone_name, load_untrained
    from kibitz.storage.checkpoints import build_saved, read_saved

__all__ = ["Commenter", "Replier"]

_WRITERS: dict[str, type[Commenter | Replier]] = {moments.TASK: Commenter, threads.TASK: Replier}


@host_left_alone()
def load_model(
    path: Path, device: str | None = None, precision: str = AUTO, replies: bool = False
) -> Commenter | Replier:
    """Load a checkpoint, an exported folder or `hf:NAME`, as the class that suits its task."""
    on_gpu = torch.cuda.is_available() and precision != INT8  # int8 is for a CPU
    device = device or ("cuda" if on_gpu else "cpu")
    if (name := backbone_name(path)) is not None:
        return load_untrained(name, threads.TASK if replies else moments.TASK, device, precision)
    saved = read_saved(path)
    task, model = build_saved(saved, path)
    writer = _WRITERS[task.name](task, placed(model, device, precision), precision)
    if saved.reranker is not None:
        writer.learned_reranker = Reranker.from_tensors(saved.reranker, path)
    if index_path(path).is_file():
        writer.index_file = index_path(path).resolve()
    return writer
