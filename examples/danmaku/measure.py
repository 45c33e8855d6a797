"""Print the table of docs/results.md: does a trained model use its latent and obey a sentiment?

    python examples/danmaku/measure.py OUT [--labeller SPEC]

OUT is the folder that run.sh wrote, and SPEC the labeller that it was given.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from fairseq.dataclass.configs import GenerationConfig

import kibitz
from kibitz.criterions.elbo import ElboCriterion
from kibitz.decoding.latent_generator import LatentSampling
from kibitz.sentiment import load_labeller

MOMENTS, LATENTS, SHOWN = 500, 5, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--labeller")
    parser.add_argument("--shown", type=int, default=SHOWN, help="moments to print, unpicked")
    args = parser.parse_args()

    loaded = kibitz.load(args.out / "checkpoints" / "checkpoint_last.pt", device="cpu")
    task, model, names = loaded.task, loaded.model, loaded.sentiments
    task.cfg.data, task.cfg.eval_limit = str(args.out / "data"), MOMENTS
    task.load_dataset("valid")
    dataset, decode = task.dataset("valid"), task.profile.vocabulary.decode
    sample = dataset.collater([dataset[index] for index in dataset.served])
    labeller = load_labeller(args.labeller)

    def write(sampling: LatentSampling) -> np.ndarray:
        generator = task.generator([model], GenerationConfig(beam=1), sampling)
        found = generator.generate([model], sample)
        return np.array([[decode(each["tokens"].tolist()) for each in row] for row in found])

    def different(texts: np.ndarray) -> float:
        return np.mean([len(set(row)) for row in texts])

    torch.manual_seed(1)
    with torch.no_grad():
        _, moments, log = ElboCriterion({}, task)(model, sample)
    print(f"| On {moments} validation moments | Model | Trivial baseline |\n| --- | --- | --- |")
    print(f"| KL, nats | {log['kl'] / moments:.1f} | |")
    print(f"| Active units | {log['active_units'] / moments:.0f} | |")
    drawn, still = (write(LatentSampling(LATENTS, temperature=heat)) for heat in (1, 0))
    print(
        f"| Different comments of {LATENTS} | {different(drawn):.2f} "
        f"| {different(still):.2f}, at the prior's mean |"
    )
    asked = write(LatentSampling(LATENTS, "all")).reshape(moments, len(names), LATENTS)
    for index, name in enumerate(names):
        given = labeller.label(asked[:, index].flatten().tolist(), len(names)).index
        real = (sample["moment"]["sentiment"] == index).float().mean()
        print(
            f"| Labeller agrees with `{name}` | {np.mean(given == index):.1%} "
            f"| {real:.1%}, a real comment |"
        )

    print(f"\n| Last two comments | {' | '.join(names)} |\n{'| --- ' * (1 + len(names))}|")
    for row in np.random.default_rng(0).permutation(moments)[: args.shown]:
        context = decode(sample["net_input"]["src_tokens"][row].tolist()).split("<sep>")
        cells = [" / ".join(context[-2:]), *asked[row, :, 0]]
        print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|")


if __name__ == "__main__":
    main()
