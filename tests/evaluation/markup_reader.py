"""This module parses HTML into a tree for tests, with the standard library's parser."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)
    text: str = ""  # with that of its children

    def all(self, tag=None):
        below = [each for child in self.children for each in (child, *child.all())]
        return [each for each in below if tag in (None, each.tag)]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(element := Element(tag, dict(attrs)))
        if tag not in ("img", "meta"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        for element in self.open:
            element.text += data


def parse(html):
    parser = _Parser()
    parser.feed(html)
    [root] = parser.open
    return root
