import torch
from torch import nn

from kibitz.core.config import BlockSize
from kibitz.core.rows import Packing
from kibitz.layers.decoder import Decoder


def test_it_equals_torchs_decoder_layer_with_full_cross_attention():
    torch.manual_seed(0)
    plain = nn.TransformerDecoderLayer(8, 2, 16, dropout=0, batch_first=True, norm_first=True)
    ours = Decoder(BlockSize(8, 16, 2, 0), layers=1, vectors=1)
    layer, own, cross = ours.layers[0], plain.self_attn, plain.multihead_attn
    attention = layer.self_attention.attention
    values_then_output = cross.out_proj.weight @ cross.in_proj_weight[16:]
    pairs = [
        (attention.query, own.in_proj_weight[:8], own.in_proj_bias[:8]),
        (attention.key_value, own.in_proj_weight[8:], own.in_proj_bias[8:]),
        (attention.output[0], own.out_proj.weight, own.out_proj.bias),
        (ours.vector_attention, values_then_output, cross.out_proj.bias),
        (layer.feed_forward[1], plain.linear1.weight, plain.linear1.bias),
        (layer.feed_forward[3], plain.linear2.weight, plain.linear2.bias),
    ]
    for module, weight, bias in pairs:
        module.load_state_dict({"weight": weight, "bias": bias})

    words, memory = torch.randn(3, 5, 8), torch.randn(3, 8)
    is_token = torch.arange(5) < torch.tensor([[5], [1], [3]])
    packing = Packing.of_lengths(is_token.sum(1).numpy(), is_token.device)
    found, _ = ours(packing.pack(words), packing, ours.condition(ours.start(), [memory]))
    expected = plain(words, memory[:, None], nn.Transformer.generate_square_subsequent_mask(5))
    torch.testing.assert_close(found, ours.norm(expected)[is_token])
