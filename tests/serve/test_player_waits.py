"""These tests use the player with a slow model, and change its state, in Chromium and Firefox."""

import math
from dataclasses import replace

import pytest
from selenium.webdriver import ActionChains, Keys

from kibitz.demo.talks import CALM
from kibitz.demo.videos import write_video
from kibitz.formats import Comment, write_comments
from kibitz.inference.commenter import NO_SPEECH
from kibitz.inference.track import Track
from kibitz.media.subtitles import Line, write_subtitles
from kibitz.pipeline.abilities import Forecast
from kibitz.serve import limits
from tests.serve.browser import Page, chromium, firefox, telephone
from tests.serve.servers import serving, wait_until

SLOW = 8.2  # seconds; a comment that is over 8 s late would have crossed the picture
MARKUP = "<img src=x><b>bold"
SOUP, CAKE = CALM.format("soup"), CALM.format("cake")
FLYING, LISTED = "#screen .generated", "#unplaced .comment"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waits")
    write_video(folder / "red.webm", ["red"] * 4)
    write_subtitles(folder / "long.srt", [Line(0, SOUP, 4), Line(100, CAKE, 104)])
    write_subtitles(folder / "soup.srt", [Line(0, SOUP, 4)])
    write_subtitles(folder / "cake.srt", [Line(0, CAKE, 4)])
    crowd = [Comment(1, f"viewer number {number} has a thing to say") for number in range(40)]
    write_comments(folder / "crowd.jsonl", crowd)
    return folder


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, folder):
    with request.param(folder) as browser:
        yield browser


@pytest.fixture
def page(browser, speech_server, speech_gate, folder):
    return Page(browser, speech_server, folder)


def playhead(page):
    return page.run("return video.currentTime")


def test_a_slow_model_holds_the_video_or_is_asked_ahead_of_it(page, speech_gate, monkeypatch):
    told, add_speech = [], Track.add_speech
    monkeypatch.setattr(
        Track, "add_speech", lambda track, line: told.append(line) or add_speech(track, line)
    )
    speech_gate.delay = SLOW
    speech_gate.close(after=1)
    page.set("#density", 60)
    page.pick("subtitle", "long.srt")
    page.wait_for("#waiting", "The model is behind, so the video waits")
    held_at = playhead(page)
    with telephone(page.browser):
        page.enter_full_screen()
        page.wait_for_script("innerWidth <= 500 && innerHeight === 844")
        assert page.is_in_view("#play-on")
        page.wait_for("#waiting", "No answer for")
        page.wait_for("#progress", "2 generated")
        assert told == [Line(0, SOUP, 4), Line(100, CAKE, 104)]  # with their ends, and ahead
        assert playhead(page) == pytest.approx(held_at, abs=0.5) and page["#why"].is_displayed()
        assert page[FLYING].value_of_css_property("font-size") == "14px"  # 45 letters fit across

        page["#play-on"].click()
        speech_gate.close(after=2)
        page.wait_for("#waiting", "skips some moments")
        page.leave_full_screen()
    wait_until(lambda: len(speech_gate.prompts) == 3)
    # The video has played for one answer's time, and will have played for another's.
    assert speech_gate.prompts[2].context.second >= held_at + 2 * SLOW - 1
    page["#remove-subtitles"].click()


def test_a_hung_server_is_named_and_new_subtitles_lose_the_last_ones_comments(page, speech_gate):
    page.pick("comment", "crowd.jsonl")
    page.start("soup.srt", "subtitle")
    page.wait_for("#progress", "8 generated, all written")
    speech_gate.close()
    page.pick("subtitle", "cake.srt")
    page.wait_for("#waiting", "the video waits")
    assert not page.texts("#screen .comment") and page["#comment-name"].text == "none"
    assert page["#progress"].text == "0 generated, 0% written"

    held_at = playhead(page)
    page.pick("comment", "crowd.jsonl")
    page.wait_for("#waiting", "Waiting for the server to read crowd.jsonl")
    speech_gate.open()
    wait_until(lambda: playhead(page) > held_at + 0.5 and page.texts(FLYING))
    wait_until(lambda: not page["#waiting"].is_displayed())


def test_slow_replies_are_waited_for_and_asked_for_once(browser, post_server, post_gate, folder):
    page = Page(browser, post_server, folder)
    page["#post"].send_keys("I made noodles today", Keys.ENTER)
    wait_until(lambda: page.texts("#replies li"))
    page.run("post.value = 'I made soup today'; post.dispatchEvent(new Event('input'))")
    page.wait_for("#replying", "to the post as it was before")

    post_gate.delay = math.inf
    page["#asking button"].click()
    assert not page.texts("#replies li") and "writing replies" in page["#replying"].text
    page.wait_for("#replying", "No answer for")
    page["#asking button"].click()
    post_gate.delay = SLOW
    wait_until(lambda: page.texts("#replies li"))
    assert len(post_gate.prompts) == 2 and "soup" in page.texts("#replies .attention span")
    page.wait_for_texts("#reply-state", [""])

    post_gate.open()
    for post, told in [
        ("a" * 50_001, "The post has 50,001 characters. Shorten it to 50,000."),
        ("tacos " * 200, "Cut to the"),
        ("今天天气很好", "Was it trained on this language?"),
    ]:
        page.set("#post", post)
        page["#asking button"].click()
        page.wait_for("#problem", told)
        assert len(page.texts("#problem p")) == 1


def test_a_general_model_with_no_forecast_gets_the_title_examples_and_length(
    browser, speech_server, speech_gate, listener, folder, monkeypatch
):
    monkeypatch.setattr(listener, "abilities", replace(listener.abilities, is_general=True))
    monkeypatch.setattr(listener.pipeline.model, "forecast", lambda prompts: [Forecast()])
    page = Page(browser, speech_server, folder)
    page.set("#examples", "so tasty\n\n" + "a" * 201)
    page.start("soup.srt", "subtitle")
    page.wait_for("#problem", "Example 2 has 201 characters. Shorten it to 200.")
    page["#title"].send_keys("A cooking show", Keys.ENTER)  # its spaces do not play the video
    page.set("#length", 9)
    page.set("#examples", "so tasty\n\nyum")
    page.wait_for("#progress", "all written")
    options = speech_gate.prompts[-1].options
    assert (options.title, options.examples) == ("A cooking show", ("so tasty", "yum"))
    assert options.max_words == 9 and playhead(page) == 0
    assert not page["#moods"].is_displayed() and not page["#problem"].is_displayed()


def test_what_is_replaced_or_removed_leaves_the_picture_and_the_list(page, speech_gate):
    page.set("#sentiment", "negative")
    page.start("soup.srt", "subtitle")
    page.run("stage.style.height = '160px'; stage.style.aspectRatio = 'auto'")
    page.set("#density", 300)
    page.wait_for("#progress", "all written")
    page.seek(7)
    assert page.texts(LISTED)
    speech_gate.close()
    page.set("#sentiment", "positive")
    page.set("#density", 30)
    wait_until(lambda: not page["#overflow"].is_displayed())  # before the model has answered
    speech_gate.open()
    page.wait_for("#progress", "4 generated, all written")
    assert len(page.texts(FLYING)) == 4 and not page.texts(LISTED)

    page.pick("comment", "crowd.jsonl")
    wait_until(lambda: page.texts(LISTED))
    page["#remove-comments"].click()
    wait_until(lambda: len(page.texts("#screen .comment")) == len(page.texts(FLYING)) == 4)
    assert not page["#overflow"].is_displayed()


def test_a_slot_names_the_file_in_use_and_keeps_it_from_bad_ones(page, speech_server, folder):
    for count in (1, 2):
        write_comments(folder / f"{MARKUP}.csv", [Comment(1, "that soup looks tasty")] * count)
        page.pick("comment", f"{MARKUP}.csv")
        page.wait_for_texts("#loaded", [f"{count} read"])
        # A person's second pick of a path is ignored if the field holds it. A driver's is not.
        assert page["#comment-file"].get_property("value") == ""

    (folder / "empty.jsonl").touch()
    for name in ("film.mp4", "big.xml"):
        with (folder / name).open("wb") as file:
            file.truncate(80 * 2**20)
    for name, told in [
        ("empty.jsonl", "has no comments"),
        ("film.mp4", "is a video. Pick it under “Video”."),
        ("big.xml", "has 80 MiB. Comments or subtitles may have 64 MiB at most."),
    ]:
        page.pick("comment", name)
        page.wait_for_texts("#problem p", [f"{name}: {told}"])
        page.wait_for_texts("#comment-name, #loaded", [f"{MARKUP}.csv", "2 read"])
    sent = page.run("return performance.getEntriesByType('resource').map(({ name }) => name)")
    assert not [address for address in sent if "film" in address or "big" in address]

    page.set("#density", 120)
    page.run("addEventListener('unload', () => {})")  # or the browser would keep the whole page
    page.browser.get(f"{speech_server.url}static/page.css")
    page.browser.back()
    wait_until(page["main"].is_displayed)
    is_kept = page["#loaded"].is_displayed()
    assert page["#comment-name"].text == (f"{MARKUP}.csv" if is_kept else "none")
    assert page["#comment-file"].get_property("value") == ""
    assert page["#density"].get_property("value") == ("120" if is_kept else "0")


def test_the_page_follows_the_server_to_another_model(
    browser, commenter, listener, replier, speech_gate, folder, monkeypatch
):
    monkeypatch.setattr(limits, "STOP_SECONDS", 0)
    with serving(commenter) as server:
        page = Page(browser, server, folder)
        page.start("cake.srt", "subtitle")
        page.wait_for("#progress", "all written")
        assert NO_SPEECH in page.texts("#problem p") and page["#frames"].is_displayed()
    with serving(listener, port=server.port):
        wait_until(lambda: speech_gate.prompts and CAKE in speech_gate.prompts[-1].context.speech)
        page.wait_for_texts("#problem p", [])
        assert not page["#frames"].is_displayed()
    with serving(replier, port=server.port):
        page.set("#density", 30)
        wait_until(page["#post"].is_displayed)
        page["#post"].send_keys("I made soup today", Keys.ENTER)
        wait_until(lambda: page.texts("#replies li"))
        assert not page["#stage"].is_displayed() and not page["#problem"].is_displayed()


def test_lines_overlap_and_space_pauses_after_a_click_on_the_seek_bar(page, folder):
    lines = [Line(0, SOUP, 30), Line(1, CAKE, 2), Line(3, "soup <3 & cake", 4)]
    write_subtitles(folder / "overlap.vtt", lines)
    page.start("overlap.vtt", "subtitle")
    for time, shown in [
        (1.5, [SOUP, CAKE]),
        (2.5, [SOUP]),
        (3, [SOUP, lines[2].text]),
        (25, [SOUP]),
    ]:
        page.seek(time)
        assert page["#caption"].text.splitlines() == shown

    page.seek(0)
    bar = page["#video"].size["height"] / 2 - (22 if page.browser.name == "chrome" else 20)
    ActionChains(page.browser, 0).move_to_element_with_offset(page["#video"], -40, bar).perform()
    wait_until(lambda: ActionChains(page.browser, 0).click().perform() or playhead(page) > 5)
    for state in ("!video.paused", "video.paused"):
        page.wait_for_script("!video.seeking")
        ActionChains(page.browser, 0).send_keys(" ").perform()
        page.wait_for_script(state)


def test_a_download_keeps_its_colour_and_each_notice_lasts_while_it_is_true(page, folder):
    colours = "return [...document.querySelectorAll(arguments[0])].map((n) => n.style.cssText)"
    page.start("red.webm")
    page.run("density.step = 1")
    page.set("#density", 1)
    page.begin_download()
    page.wait_for("#problem", "Raise the density")
    page.set("#sentiment", "negative")
    page.set("#density", 30)
    page.wait_for("#progress", "2 generated, all written")
    assert "Raise the density" not in page["#problem"].text

    page.begin_download(".xml")
    page.pick("comment", page.downloaded(".xml"))
    page.wait_for("#loaded", "2 read")
    page.seek(3)
    styles = page.run(colours, FLYING)
    assert len(styles) == 4 and all("rgb(255,122,107)" in each for each in styles)

    assert not page["#about-retrieved"].is_displayed()
    found = [Comment(1, MARKUP, generated=True, retrieved=True)]
    write_comments(folder / "found.jsonl", found)
    page.pick("comment", "found.jsonl")
    page.wait_for_texts("#screen .retrieved", [MARKUP])
    assert "written by people" in page["#about-retrieved"].text and not page.texts("body img")

    write_subtitles(folder / "late.srt", [Line(60, "xyzzy " * 150, 62)])
    write_comments(folder / "late.xml", [Comment(60, "that soup looks tasty")])
    page.pick("subtitle", "late.srt")
    page.pick("comment", "late.xml")
    for told in ("subtitles begin after", "comments begin after", "this language?", "Cut to the"):
        page.wait_for("#problem", told)
