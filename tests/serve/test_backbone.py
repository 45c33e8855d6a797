import json
from unittest import mock

from PIL import Image
from websockets.sync.client import connect

import kibitz
from kibitz.media.tower import VisionTower
from tests.backbones import write_backbone, write_seeing_backbone
from tests.serve.servers import encoded, send, serving, tick


def test_an_untrained_backbone_is_served_and_reads_nothing_until_a_comment_is_due(tmp_path):
    name = f"hf:{write_backbone(tmp_path)}"
    with serving(kibitz.load(name, replies=True), allow="offensive,personal") as client:
        answer = client.call("/v1/replies", {"post": "你好 soup", "n": 1})
        assert "".join(answer["words"]) == "你好soup" and answer["replies"][0]["generated"]

    commenter, sizes = kibitz.load(name), []
    commenter.model.backbone.get_input_embeddings().register_forward_pre_hook(
        lambda _, args: sizes.append(args[0].numel())
    )
    with serving(commenter) as client, connect(f"ws://127.0.0.1:{client.port}/v1/live") as socket:
        socket.send(json.dumps({"type": "settings", "density": 0.01}))
        for second in range(1, 4):
            socket.send(json.dumps({"type": "comment", "time": second - 1, "text": "soup"}))
            socket.send(json.dumps({"type": "tick", "time": second}))
            assert json.loads(socket.recv())["forecast"] == {"sentiments": None, "density": None}
        assert not sizes
        send(socket, "settings", density=30)
        assert tick(socket, 5)["type"] == "comments" and sizes


def test_a_stream_looks_again_only_when_its_scene_changes(tmp_path):
    commenter, looks = kibitz.load(f"hf:{write_seeing_backbone(tmp_path)}"), []
    watched = mock.patch.object(
        VisionTower, "encode", autospec=True, side_effect=VisionTower.encode
    )
    with serving(commenter) as client, client.live() as socket, watched as encode:
        send(socket, "settings", density=0.01)
        for second, colour in [(2, "red"), (6, "blue"), (8, "red"), (10, "blue"), (12, "red")]:
            send(socket, "frame", frame=encoded(Image.new("RGB", (64, 48), colour)))
            assert tick(socket, second)["type"] == "comments"
            looks.append(encode.call_count)
    assert looks == [1, 1, 1, 2, 2]
