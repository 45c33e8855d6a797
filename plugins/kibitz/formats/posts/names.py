"""What people call a post and its comments, in keys and in headers."""

from kibitz.formats.fields import SYNONYMS

POST_SYNONYMS = {
    "post": {"posts", "posttext", "postcontent", "query", "question", "prompt", "input", "src"}
    | {"tweet", "weibo", "帖子", "帖子内容", "贴子", "貼文", "微博", "微博内容", "微博正文", "博文"}
    | {"正文", "原文", "原帖", "问题", "問題"},
    "comment": {"commenttext", "commentcontent", "reply", "replytext", "response", "answer"}
    | {"output", "target", "tgt", "评论", "評論", "评论内容", "評論內容", "回复", "回覆", "回復"}
    | {"回复内容", "回答", "留言"},
    "comments": {"replies", "responses", "answers", "commentlist", "评论列表", "回复列表"},
    # Beside a post this is the comment, and beside comments it is the post.
    "text": {"content", "message", "body", "内容", "內容", "文本"},
    "images": {"image", "图片", "圖片"},
    "sentiment": SYNONYMS["sentiment"],
}
