"""These settings decide whether a model reads its context, and the papers are silent on them.

They are given by keyword, so that a model's own settings keep their positions.
"""

from dataclasses import dataclass

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from kibitz.options import option

WordVectorsKind = ChoiceEnum(["fitted", "random"])
OutputLayerKind = ChoiceEnum(["tied", "separate"])
ResidualKind = ChoiceEnum(["on", "off"])
FirstWeightsKind = ChoiceEnum(["open", "random"])


@dataclass(kw_only=True)
class WordVectorsConfig(FairseqDataclass):
    word_vectors: WordVectorsKind = option(  # type: ignore[valid-type]
        "fitted", "embeddings start from counts of the training split's words, or at random"
    )


@dataclass(kw_only=True)
class FirstWeightsConfig(WordVectorsConfig):
    first_weights: FirstWeightsKind = option(  # type: ignore[valid-type]
        "open", "open weights carry the context's words to the output from the first update"
    )

    @property
    def starts_open(self) -> bool:
        return str(self.first_weights) == "open"


@dataclass(kw_only=True)
class ReadingConfig(FirstWeightsConfig):
    output_layer: OutputLayerKind = option(  # type: ignore[valid-type]
        "tied", "whether the output layer's weights are the embeddings"
    )
    lstm_residual: ResidualKind = option(  # type: ignore[valid-type]
        "on", "whether the embeddings also pass round the LSTM that reads them"
    )

    @property
    def tied(self) -> bool:
        return str(self.output_layer) == "tied"

    @property
    def residual(self) -> bool:
        return str(self.lstm_residual) == "on"
