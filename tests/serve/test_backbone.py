import json

from websockets.sync.client import connect

import kibitz
from tests.backbones import write_backbone
from tests.serve.servers import serving


def test_an_untrained_backbone_is_served_and_a_stream_reads_only_what_is_new(tmp_path):
    name = f"hf:{write_backbone(tmp_path)}"
    with serving(kibitz.load(name, replies=True), allow="offensive,personal") as client:
        answer = client.call("/v1/replies", {"post": "你好 soup", "n": 1})
        assert "".join(answer["words"]) == "你好soup" and answer["replies"][0]["generated"]

    commenter, sizes = kibitz.load(name), []
    commenter.model.backbone.register_forward_pre_hook(
        lambda _, args, named: sizes.append(named["input_ids"].numel()), with_kwargs=True
    )
    with serving(commenter) as client, connect(f"ws://127.0.0.1:{client.port}/v1/live") as socket:
        socket.send(json.dumps({"type": "settings", "density": 0.01}))
        for second in range(1, 4):
            socket.send(json.dumps({"type": "comment", "time": second - 1, "text": "soup"}))
            socket.send(json.dumps({"type": "tick", "time": second}))
            assert json.loads(socket.recv())["forecast"]["sentiments"]
    assert sizes[0] > 50 and max(sizes[1:]) < 10
