# These are the names that files give their fields, as JSON keys, XML names or headings.
# A name matches in any case and width, and with any spaces or punctuation.

comments:
  time: [seconds, second, sec, timestamp, offset, start, start time, video time,
    时间, 時間, 秒, 秒数, 出现时间, 弹幕时间, 弹幕出现时间, 视频时间]
  text: [comment, content, message, body, danmaku, danmu, 弹幕, 彈幕, 内容, 內容, 弹幕内容, 评论, 評論, 评论内容, 文本]
  sentiment: &sentiment [label, 情感, 标签, 標籤, 情感标签]
  video: [video id, 视频, 視頻]
  generated: []
  retrieved: []
subtitles:
  end: [end time, to, 结束时间]
  duration: [d, dur, dDuration]
units:  # The name of a time, an end or a duration may end in one of these.
  ms: [ms, msec, millis, milliseconds, 毫秒]
  s: [sec, secs, seconds, inseconds, 秒]
viewers:  # In a row of a layout, any other value under these keys marks a notice.
  message_type: [text_message, paid_message, highlighted_message, resubscription, membership_item,
    send_message_in_subscriber_only_mode]  # chat-downloader
  messageTypeCode: ["1", "10", "11"]  # Chzzk

layouts:  # `Layout` in rows.py explains the keys.
  AcFun: {rows: danmakus, time: position, unit: ms, text: body, marks: [danmakuId], mode: mode}
  AcFun, older: {time: c.0, text: m, mode: c.2}
  Bahamut: {rows: data.danmu, time: time, unit: ds, text: text, marks: [sn, position]}
  Bilibili: {rows: elems, time: progress, unit: ms, text: content, marks: [midHash], mode: mode, omits_zero: true}
  Bilibili's subtitles: {time: from, text: content, marks: [to]}
  chat-downloader: {time: time_in_seconds, text: message}
  Chzzk: {rows: content.videoChats, time: playerMessageTime, unit: ms, text: content}
  CommentCoreLibrary: {time: stime, unit: ms, text: text, mode: mode}
  dandanplay: {rows: comments, time: p.0, text: m, mode: p.1}
  DPlayer: {rows: data, time: time, text: text, marks: [time, type, color, author, text], has_lists: true}
  iQiyi: {time: showTime, text: content}
  niconico: {rows: data.threads, time: vposMs, unit: ms, text: body}
  niconico, older: {rows: threads, time: vpos, unit: cs, text: content}
  Tencent: {rows: barrage_list, time: time_offset, unit: ms, text: content}
  Tencent, older: {rows: comments, time: timepoint, text: content}
  TTML: {time: begin, text: text}
  Twitch: {rows: comments, time: content_offset_seconds, text: message.body, start: video.start}
  whisper.cpp: {time: offsets.from, unit: ms, text: text, end: offsets.to}
  Youku: {rows: data.result, time: playat, unit: ms, text: content}
  YouTube's json3: {rows: events, time: tStartMs, unit: ms, text: segs.*.utf8}
  YouTube's srv3: {time: t, unit: ms, text: text, marks: [d]}

posts:
  post: [posts, post text, post content, post body, selftext, query, question, prompt, input, src, tweet, weibo,
    帖子, 帖子内容, 贴子, 貼文, 微博, 微博内容, 微博正文, 博文, 正文, 原文, 原帖, 问题, 問題]
  comment: [comment text, comment content, comment body, reply, reply text, response, answer, output, completion,
    target, tgt, 评论, 評論, 评论内容, 評論內容, 回复, 回覆, 回復, 回复内容, 回答, 留言]
  comments: [replies, responses, answers, comment list, 评论列表, 回复列表]
  text: [content, message, body, 内容, 內容, 文本]  # the comment beside a post, and the post beside comments
  title: [post title, submission title, video title, instruction, 标题, 標題]
  description: [desc, 简介]  # the post's text where it has no other
  turns: [messages, conversation, conversations, dialog, dialogue]
  images: [image, 图片, 圖片]
  sentiment: *sentiment
  generated: []
turns:  # of a dialogue
  role: [from]
  content: [value, text]
post ids: [post id, note id, aweme id, video id, content id, submission id, link id, 微博id]  # the likeliest first

benchmarks: {video: [], time: [], context: [], comment: [], candidate: [], skep: [], src: [], tgt: []}

samples:
  hypotheses: [hypothesis, hyps, hyp, hypos, predictions, prediction]
  references: [reference, refs, ref]
  context: []
  group: [group id]

ratings:
  id: [编号, 編號]
  fluency: [流畅, 流畅度, 流畅性, 流暢度]
  relevance: [相关, 相关度, 相关性, 相關性]
  correctness: [正确性, 正確性]
  diversity: [多样性, 多樣性]
  grade: [等级, 等級, 评级, 評級]
  better: [更好]
  well formed: [通顺, 通順]
  fitting: [贴切, 貼切]
