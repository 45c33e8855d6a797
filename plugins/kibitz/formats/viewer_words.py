"""This module recognizes the parts of a text that no viewer typed, whatever the file's format."""

import re
from collections.abc import Collection

# Older Bilibili files spell a line break `/n`. The first group is text: an address, `y/n` or `1/n`.
# `yes/no` and `pc/npc` are text too, so in `/nline` the letters must start a word without the n.
LINE_BREAK = re.compile(
    r"(\w\.[a-z]{2,9}/[!-~]*|(?:\b(?:[a-zA-Z]\d?|\d\d?)|\w\))/n(?!/n))"
    r"|/n(?:(?![a-z])|(?=[bcdfhj-np-tw][a-z]{0,2}[aeiouy][a-z]))",
    re.ASCII,
)
# A positioned comment is a JSON list that starts with x, y and a range of opacity.
POSITIONED_CODE = re.compile(r'\[\s*(?:"?-?[\d.]+"?,\s*){2}"[\d.]+-[\d.]+",')
TWITCH_NOTICE = re.compile(
    r"""(?P<raid>\d+\ raiders?\ from\ )? (?P<name>An\ anonymous\ user|\w+)\ (?(raid)
        ha(?:ve|s)\ joined\ ?!
      | (?: subscribed\ (?:at\ Tier\ \d|with\ (?:Twitch\ )?Prime)(?:\ for\ \d+\ months[\w ]*)?\.
                (?:\ They.ve\ subscribed\ for\ \d+\ month[^!]*!)?
          | watched\ \d+\ consecutive\ streams\ [\w ]*sparked\ a\ watch\ streak!
          | converted\ from\ a\ \w+\ (?:\w+\ )?sub\ to\ a\ Tier\ \d\ sub!
          | (?: gifted\ (?:a|\d+\ months\ of)\ Tier\ \d\ (?:sub\ )?to\ \w+[.!]
              | is\ gifting\ \d+\ Tier\ \d\ Subs?\ to\ \w+.s\ community!
            ) (?:\ Th[^!]*\ in\ the\ channel!)?
          | is\ (?:paying\ forward|continuing)\ the\ Gift\ (?:Sub\ )?they\ got\ from\ [\w ]+[.!]
        ))(?:\ |$)""",
    re.VERBOSE,
)
_NOT_NAMES = {"i", "we", "he", "she", "you", "they", "who", "just", "finally", "someone"}
_NAME_PREFIX = re.compile(r"(?!\d+[:：])([\w-]{1,30})[:：](?!//)")
_LOGIN = re.compile(r"[a-z]\w*[\d_]\w*", re.ASCII)  # unlike a word, or a character's name


def without_notice(text: str, senders: Collection[str]) -> str:
    """Drop Twitch's notice of a subscription, gift or raid, and keep the viewer's words after it.

    A notice names its own sender. Under another name, it is a viewer's quotation, and stays.
    """
    if not (notice := TWITCH_NOTICE.match(text)):
        return text
    name = notice["name"].lower().replace("an anonymous user", "ananonymousgifter")
    is_own = name in map(str.lower, senders) if senders else name not in _NOT_NAMES
    return text[notice.end() :] if is_own else text


def sender_names(texts: list[str]) -> list[str]:
    """Return the name before each text's colon, or all "" if these may be part of the joke."""
    names = [found[1] if found else "" for found in map(_NAME_PREFIX.match, texts)]
    named = list(filter(None, names))
    is_sure = len(named) >= 20 or all(map(_LOGIN.fullmatch, named))
    are_senders = is_sure and len(set(named)) >= 3 and len(named) >= 0.9 * len(texts)
    return names if are_senders else [""] * len(texts)
