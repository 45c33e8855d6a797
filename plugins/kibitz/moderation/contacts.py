"""This module finds the personal details that look alike in every language."""

import re
from functools import cache

from linkify_it import LinkifyIt

# Endings such as .it, .so and .no are left out, since "wait.it is" is more often a missing space.
_DOMAINS = """
    com net org edu gov info biz io co cc me tv gg ly be app dev xyz top vip club site shop online
    link live fun cn jp tw hk kr uk ru de fr ca au eu
"""
_NOT_ASCII = re.compile(r"[^!-~]")
_MENTION = re.compile(r"(?<![a-z\d@])@[^\W\d_]\w{2,}|\w@[a-z\d-]+\.[a-z]{2,}")
_DIGITS = str.maketrans("〇零一二三四五六七八九壹贰叁肆伍陆柒捌玖幺", "001234567891234567891")
_FEWEST_DIGITS = 7
_NUMBER = re.compile(rf"(?<![\d.])\d(?:[ ()ー−.-]{{0,2}}\d){{{_FEWEST_DIGITS - 1},}}")
_SPOKEN_DIGITS = """
    zero|ぜろ|ゼロ one|いち|イチ two|に|ニ three|さん|サン four|よん|ヨン five|ご|ゴ six|ろく|ロク
    seven|なな|ナナ eight|はち|ハチ nine|きゅう|キュウ
"""
_DIGIT_OF = {
    word: str(digit)
    for digit, words in enumerate(_SPOKEN_DIGITS.split())
    for word in words.split("|")
}
_DIGIT_WORD = re.compile("|".join(_DIGIT_OF))
_DIGIT_LOOKALIKES = str.maketrans("oli", "011")
# With any signs between its digits, only a number in a phone number's shape is refused.
_PHONE = re.compile(
    r"(?<![\d.])(?:(?:1[3-9]\d|0[789]0)(?:[\W_の]{0,2}\d){8}|[2-9]\d\d[*/_~]\d{3}[*/_~]\d{4})(?!\d)"
)
_COORDINATES = re.compile(r"(?<!\d)\d\d?\.\d{4,}[ ,]+-?\d{1,3}\.\d{4,}")
_DATE = r"(?:19|20)\d\d\D{0,2}[01]?\d\D{0,2}[0-3]?\d|[0-3]?\d\D[0-3]?\d\D(?:19|20)\d\d"
_NO_CONTACT = re.compile(
    rf"(?:{_DATE})(?:\D+\d\d?){{0,2}}"
    r"|(?:(?:19|20)\d\d\D*)+"  # years
    r"|\d+\.\d+|\d{1,3}0{4,}"  # a decimal, or a round number
    r"|(?:\d\d?-\d\d?(?: |$))+"  # scores
    r"|(?:114514|1919|810|1314|52[01]|\D)+"  # numbers that are slang
)
_MOBILE_OR_CARD = r"1[3-9]\d{9}|0[789]0\d{8}|4\d{15}"
_COUNTING = "01234567890 012345678910 109876543210 12345678 22345678"


def find_contact(folded: str) -> tuple[str, str] | None:
    """Return the kind and the text of a link, a mail address, a user's name or a long number."""
    # Chinese and Japanese put no space around a link.
    if "." in folded and (links := _link_finder().match(_NOT_ASCII.sub(" ", folded))):
        return "mail" if links[0].schema == "mailto:" else "link", links[0].raw
    if mention := _MENTION.search(folded):
        return "account", mention[0]
    digits = _DIGIT_WORD.sub(lambda word: _DIGIT_OF[word[0]], folded.translate(_DIGITS))
    if sum(map(str.isdigit, digits)) < _FEWEST_DIGITS:
        return None
    for reading in (digits, digits.translate(_DIGIT_LOOKALIKES)):
        for number in _NUMBER.findall(reading) + _PHONE.findall(reading):
            if _could_be_a_contact(number):
                return "number", number
    return ("detail", place[0]) if (place := _COORDINATES.search(folded)) else None


def _could_be_a_contact(number: str) -> bool:
    """Tell a phone or account number from a date, from counting, and from laughter like 2333333."""
    digits = re.sub(r"\D", "", number)
    is_varied = len(set(digits)) > 3 or bool(re.fullmatch(_MOBILE_OR_CARD, digits))
    return is_varied and digits not in _COUNTING and not _NO_CONTACT.fullmatch(number)


@cache
def _link_finder() -> LinkifyIt:
    return LinkifyIt(options={"fuzzy_link": True, "fuzzy_email": True, "fuzzy_ip": True}).tlds(
        _DOMAINS.split()
    )
