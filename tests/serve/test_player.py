import re
from itertools import combinations

import pytest
from selenium.webdriver import ActionChains

from kibitz.demo.talks import CALM
from kibitz.demo.videos import VERDICTS, write_video
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.inference.commenter import NO_FRAMES, NO_SPEECH
from kibitz.serve import limits
from kibitz.serve.guard import Access
from kibitz.serve.player import STATIC
from tests.serve.browser import Page, chromium, telephone
from tests.serve.servers import CONTEXT, serving, wait_until

MARKUP = "<script>document.title='x'</script><img src=x>"
WHOLE = "12 generated, all written"
LONG = (
    "a comment so long that it is several times as wide as the screen of a telephone " * 2 + "end"
)
CROWD = [f"viewer number {number} has a thing to say" for number in range(40)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("player")
    write_video(folder / "ball.webm", ["blue"] * 6 + ["green"] * 6)
    write_video(folder / "red.webm", ["red"] * 4)
    viewers = [Comment(0, MARKUP), *(Comment(0.1, text) for text in CONTEXT)]
    write_comments(folder / "viewers.xml", viewers)
    crowd = [Comment(0, LONG), *(Comment(1, text) for text in CROWD), Comment(3.9, "the last")]
    write_comments(folder / "crowd.jsonl", crowd)
    lines = [Comment(0, CALM.format("soup")), Comment(8, CALM.format("cake"))]
    write_comments(folder / "show.srt", [*lines, Comment(9, "not said", generated=True)])
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    with chromium(folder) as browser:
        yield browser


@pytest.fixture
def page(browser, video_server, folder):
    return Page(browser, video_server, folder)


def download(page):
    page.begin_download()
    return read_comments(page.downloaded()).comments


def test_generated_comments_fly_beside_real_ones_and_download(page):
    page.pick("comment", "viewers.xml")
    page.wait_for("#loaded", "6 read")
    page.set("#sentiment", "negative")
    page.start()
    page.wait_for("#progress", WHOLE)

    page.seek(5.5)
    assert len(page.texts("#screen .generated")) == 6
    assert page.texts("#screen .comment:not(.generated)") == [MARKUP, *CONTEXT]
    assert not page.texts("#screen .comment *") and page.browser.title == "Kibitz"
    mark = "return getComputedStyle(arguments[0], '::before').content"
    assert page.run(mark, page["#screen .generated"]) == '"AI"'
    boxes = "return [...arguments[0].children].map((n) => n.getBoundingClientRect().toJSON())"
    for a, b in combinations(page.run(boxes, page["#screen"]), 2):
        assert a["top"] != b["top"] or a["right"] <= b["left"] or b["right"] <= a["left"]
    assert page.run("return timeline.getContext('2d').getImageData(9, 9, 1, 1).data[3]") > 0

    track = download(page)
    assert [(each.time, each.sentiment, each.generated) for each in track] == [
        (second, "negative", True) for second in range(12)
    ]
    assert sum(each.text.endswith(VERDICTS["negative"]) for each in track) >= 8
    assert "blue" in track[2].text and "green" in track[8].text
    assert not page.browser.get_log("browser")  # such as a request that failed, or left the server


def test_subtitles_alone_play_with_comments_on_what_is_said(browser, speech_server, folder):
    page = Page(browser, speech_server, folder)
    page.start("show.srt", "subtitle")
    page.wait_for("#progress", "16 generated, all written")
    page.seek(10.5)
    assert page["#caption"].text == CALM.format("cake")
    assert len(page.texts("#screen .generated")) == 11 and not page["#problem"].is_displayed()
    texts = [each.text for each in download(page)]
    assert sum("soup" in text for text in texts[2:10]) >= 6
    assert sum("cake" in text for text in texts[10:]) >= 4

    page.start()  # the subtitles stay for their video
    page.wait_for("#progress", WHOLE)
    assert page.texts("#problem p") == [NO_FRAMES]
    assert page["#heard"].text == "2 lines; 1 skipped (generated)"
    page["#remove-subtitles"].click()
    page.wait_for("#problem", "does not listen to the video")


def test_subtitles_that_the_model_does_not_read_get_a_warning(page):
    page.start("red.webm")
    page.pick("subtitle", "show.srt")
    page.wait_for("#problem", NO_SPEECH)
    page.set("#density", 30)
    page.wait_for("#progress", "2 generated, all written")
    assert page.is_in_view("#problem")


def test_the_page_outlasts_the_server_and_loses_nothing(
    browser, commenter, folder, gate, monkeypatch
):
    monkeypatch.setattr(limits, "STOP_SECONDS", 0, raising=False)
    with serving(commenter) as server:
        page = Page(browser, server, folder)
        gate.close(after=2)
        page.start()
        page.wait_for("#progress", "4 generated")
        page.seek(3.5)
        written = page.texts("#screen .generated")
        server.stop()
        page.wait_for("#problem", "The server is not answering")
        gate.open()
    page.set("#sentiment", "positive")
    page.pick("comment", "viewers.xml")
    page.seek(3.5)
    assert page.texts("#screen .generated") == written and len(written) == 4
    assert len(page.texts("#problem p")) == 1

    with serving(commenter, port=server.port):
        page.wait_for("#loaded", "6 read")
        page.wait_for("#progress", WHOLE)
        wait_until(lambda: not page["#problem"].is_displayed())
        assert [each.sentiment for each in download(page)] == ["positive"] * 12


def test_picking_a_comment_file_keeps_the_track_until_it_is_written_again(page, gate):
    page.start()
    track = download(page)
    page.pick("comment", "viewers.xml")
    page.wait_for("#loaded", "6 read")
    assert download(page) == track
    wait_until(page["#outdated"].is_displayed)
    page["#rewrite"].click()
    assert len(download(page)) == 12 and gate.prompts[-1].context.texts[-5:] == CONTEXT
    assert not page["#outdated"].is_displayed()


def test_a_file_that_cannot_be_used_changes_nothing_and_its_error_stays(page):
    page.pick("comment", "viewers.xml")
    page.start()
    track = download(page)
    page.pick("comment", "red.webm")
    page.wait_for("#problem", "red.webm: ")
    page.pick("video", "viewers.xml")
    page.wait_for("#problem", "cannot play")
    assert download(page) == track and page.downloaded().name == "ball.generated.jsonl"
    assert len(page.texts("#problem p")) == 2 and page["#loaded"].text == "6 read"
    page.pick("comment", "crowd.jsonl")
    page.wait_for("#loaded", "42 read")
    left, _, warning = page.texts("#problem p")
    assert left.startswith("viewers.xml: ") and warning.endswith("1 of 42 comments.")


def test_a_download_finishes_the_track_first(page, gate):
    gate.close(after=1)
    page.start()
    page.wait_for("#progress", "2 generated, 16% written")
    page.begin_download()
    wait_until(lambda: page["#finishing"].is_displayed())
    assert page.run("return finishing.value") == pytest.approx(1 / 6)
    gate.open()
    assert [each.time for each in read_comments(page.downloaded()).comments] == list(range(12))
    wait_until(lambda: not page["#finishing"].is_displayed())


def test_a_reopened_download_is_generated_to_the_user_and_to_the_model(page, gate):
    page.start("red.webm")
    page.wait_for("#progress", "4 generated, all written")
    page.begin_download(".xml")
    page.pick("comment", page.downloaded(".xml"))
    page.wait_for("#loaded", "4 read")
    page.set("#density", 30)
    page.wait_for("#progress", "2 generated, all written")
    page.seek(3.5)
    assert len(page.texts("#screen .comment")) == len(page.texts("#screen .generated")) == 6
    assert len(gate.prompts[-1].context.texts) == 1  # its own last comment, and no "viewers"
    assert page["#loaded"].text == "4 read, 4 of them generated"


def test_another_video_clears_the_last_ones_comments(page, gate):
    page.pick("comment", "viewers.xml")
    page.start()
    page.wait_for("#progress", WHOLE)
    gate.close()
    page.start("red.webm")
    page.seek(3.5)
    assert not page.texts("#screen .comment")
    assert page["#comment-name"].text == "none"


def test_a_click_and_space_pause_also_in_full_screen_beside_the_settings(page):
    def toggles(actions):
        was_paused = page.run("return video.paused")
        actions.perform()
        wait_until(lambda: page.run("return video.paused") != was_paused)

    page.start()
    page.run("video.loop = true; arguments[0].focus()", page["#video-file"])
    for is_full in (False, True):
        if is_full:
            page.enter_full_screen()
        for _ in range(2):
            toggles(ActionChains(page.browser, 0).send_keys(" "))
        for _ in range(2):
            toggles(ActionChains(page.browser, 0).click(page["#stage"]))
    page["#show-settings"].click()
    assert page.is_in_view("#sentiment") and page.is_in_view("#density")
    page.leave_full_screen()


def test_on_a_telephone_every_comment_can_be_read_and_errors_are_in_view(page):
    # The page's clock runs four times as fast, since comments fly on after the video's end.
    watch = """const done = arguments[0], read = new Set(), sizes = [];
        const now = performance.now.bind(performance);
        performance.now = () => 4 * now();
        video.playbackRate = 4;
        video.play();
        (function look() {
          const edges = stage.getBoundingClientRect();
          const flying = [...document.querySelectorAll("#screen .comment")];
          for (const node of flying) {
            const { right, bottom } = node.getBoundingClientRect();
            if (right < edges.right && bottom < edges.bottom) read.add(node.textContent);
            sizes.push(parseFloat(getComputedStyle(node).fontSize));
          }
          const isOver = video.ended && flying.every((node) => read.has(node.textContent));
          if (isOver) done([[...read], Math.min(...sizes)]);
          else setTimeout(look, 100);
        })()"""
    with telephone(page.browser):
        page.pick("comment", "crowd.jsonl")
        page.wait_for("#loaded", "42 read")
        page.start("red.webm")
        page.wait_for("#progress", "all written")
        read_to_the_end, smallest = page.browser.execute_async_script(watch)
        assert smallest >= 14 and LONG in read_to_the_end
        assert {*CROWD, "the last"} <= {*read_to_the_end, *page.texts("#unplaced .comment")}
        assert page["#unplaced"].is_displayed()
        assert page.run("return document.documentElement.scrollWidth") == 390

        page.pick("comment", "ball.webm")
        page.wait_for("#problem", "ball.webm: ")
        page.run("scrollTo(0, document.body.scrollHeight)")
        assert page.is_in_view("#problem")


def test_a_token_is_trimmed_and_a_wrong_one_is_called_wrong(browser, commenter, folder):
    with serving(commenter, Access("s3cret")) as server:
        page = Page(browser, server, folder)
        page.start("red.webm")
        for given, told in [("guess", "wrong"), ("", "Enter this server"), ("口令", "wrong")]:
            page.set("#token", given)
            page.wait_for("#problem", told)
        page.set("#token", " s3cret ")
        page.wait_for("#progress", "4 generated, all written")
        assert not page["#problem"].is_displayed()


def test_a_post_gets_replies_with_attention_once_the_token_is_given(browser, replier, folder):
    with serving(replier, Access("s3cret")) as server:
        page = Page(browser, server, folder)
        page["#post"].send_keys("I made <b>noodles</b> today\n")
        page.wait_for("#problem", "token")
        page["#token"].send_keys("s3cret\t")
        wait_until(lambda: len(page.texts("#replies .generated")) == 5)
        words = page.texts("#replies li:first-child .attention span")
        assert words == ["I", "made", "<b>noodles</b>", "today"]
        assert not page.texts("#problem .error") and not page["#sentiment"].is_enabled()


def test_the_page_names_no_other_site():
    for file in STATIC.iterdir():
        assert not re.search(r"https?://", file.read_text(encoding="utf-8")), file
