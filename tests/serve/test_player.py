import re
from itertools import combinations

import av
import pytest
from selenium.webdriver.support.ui import Select, WebDriverWait

from kibitz.demo.videos import VERDICTS, write_video
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.serve.guard import Access
from kibitz.serve.routes import STATIC
from tests.serve.browser import chromium
from tests.serve.servers import CONTEXT, serving

MARKUP = "<script>document.title='x'</script><img src=x>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("player")
    write_video(folder / "source.mp4", ["blue"] * 6 + ["green"] * 6)
    # Every build of Chromium plays VP9.
    with av.open(folder / "source.mp4") as source, av.open(folder / "ball.webm", "w") as target:
        stream = target.add_stream("libvpx-vp9", rate=source.streams.video[0].average_rate)
        stream.width = stream.height = 64
        for frame in (*source.decode(video=0), None):
            target.mux(stream.encode(frame))
    viewers = [Comment(0, MARKUP), *(Comment(0.1, text) for text in CONTEXT)]
    write_comments(folder / "viewers.xml", viewers)
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    with chromium(folder) as browser:
        yield browser


class Page:
    def __init__(self, browser, server):
        self.browser, self.run = browser, browser.execute_script
        browser.get_log("browser")
        browser.get(server.url)
        self.wait(lambda: self["main"].is_displayed())

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return self.run(script, selector)

    def wait(self, condition):
        return WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def set(self, selector, value):
        script = """arguments[0].value = arguments[1];
            arguments[0].dispatchEvent(new Event('change', {bubbles: true}))"""
        self.run(script, self[selector], value)


def test_generated_comments_fly_beside_real_ones_and_download(browser, video_server, folder):
    page = Page(browser, video_server)
    page["#comment-file"].send_keys(str(folder / "viewers.xml"))
    page.wait(lambda: page["#loaded"].text == "6 read")
    page["#video-file"].send_keys(str(folder / "ball.webm"))
    page.wait(lambda: page.run("return video.currentTime > 0 && (video.pause(), true)"))
    page.run("video.currentTime = 0")
    Select(page["#sentiment"]).select_by_visible_text("negative")
    page.set("#density", 60)
    page.wait(lambda: page["#progress"].text == "12 generated, all written")

    page.run("video.currentTime = 5.5")
    page.wait(lambda: len(page.texts("#screen .generated")) == 6)
    assert page.texts("#screen .comment:not(.generated)") == [MARKUP, *CONTEXT]
    assert not page.texts("#screen .comment *") and browser.title == "Kibitz"
    mark = "return getComputedStyle(arguments[0], '::before').content"
    assert page.run(mark, page["#screen .generated"]) == '"AI"'
    boxes = "return [...arguments[0].children].map((n) => n.getBoundingClientRect().toJSON())"
    for a, b in combinations(page.run(boxes, page["#screen"]), 2):
        assert a["top"] != b["top"] or a["right"] <= b["left"] or b["right"] <= a["left"]
    assert page.run("return timeline.getContext('2d').getImageData(9, 9, 1, 1).data[3]") > 0

    Select(page["#format"]).select_by_visible_text(".jsonl")
    page["#download"].click()
    page.wait((download := folder / "ball.generated.jsonl").exists)
    track = read_comments(download).comments
    assert [(each.time, each.sentiment, each.generated) for each in track] == [
        (second, "negative", True) for second in range(12)
    ]
    assert sum(each.text.endswith(VERDICTS["negative"]) for each in track) >= 8
    assert "blue" in track[2].text and "green" in track[8].text
    assert not browser.get_log("browser")  # such as a request that failed, or left the server


def test_files_that_cannot_be_used_are_reported(browser, video_server, folder):
    page = Page(browser, video_server)
    page["#video-file"].send_keys(str(folder / "viewers.xml"))
    page.wait(lambda: "cannot play" in page["#problem"].text)
    page["#comment-file"].send_keys(str(folder / "ball.webm"))
    page.wait(lambda: page["#problem"].text.startswith("ball.webm: "))


def test_a_post_gets_replies_with_attention_once_the_token_is_given(browser, replier):
    with serving(replier, Access("s3cret")) as server:
        page = Page(browser, server)
        page["#post"].send_keys("I made <b>noodles</b> today\n")
        page.wait(lambda: "token" in page["#problem"].text)
        page["#token"].send_keys("s3cret\t")
        page.wait(lambda: len(page.texts("#replies .generated")) == 5)
        words = page.texts("#replies li:first-child .attention span")
        assert words == ["I", "made", "<b>noodles</b>", "today"]
        assert not page["#problem"].is_displayed() and not page["#sentiment"].is_enabled()


def test_the_page_names_no_other_site():
    for file in STATIC.iterdir():
        assert not re.search(r"https?://", file.read_text(encoding="utf-8")), file
