"""What the owner sees of one piece of Markdown, in each channel."""

import re

import pytest
from markdown_it import MarkdownIt

from quietdesk.services.github import comment_text
from quietdesk.services.imessage.channel import IMessage
from quietdesk.services.slack import mrkdwn
from quietdesk.services.telegram.parts import split
from rig.slack import shown

EVIL = "https://evil.example/login"
FALSE_LABELS = [
    "https://bank.example/login",
    "bank.example",
    "Sign in at **bank**.example",
    "bank\u2024example",
    "bank\u3002example",
    "bank\u200b.example",
    "help@bank.example",
    "банк.рф",
]


def on_telegram(markdown):
    return "".join(part["text"] for part in split(markdown))


def on_slack(markdown):
    return "".join(map(shown, mrkdwn.split(markdown)))


def on_imessage(markdown):
    return "".join(part["text"] for part in IMessage([], {}).split(markdown))


def first_words(line):
    """Repeat a numbered line, and return for each chat the number that each part begins with."""
    markdown = "\n".join(line.format(number) for number in range(250))
    on_telegram = [part["text"] for part in split(markdown)]
    on_imessage = [part["text"] for part in IMessage([], {}).split(markdown)]
    chats = [on_telegram, mrkdwn.split(markdown), on_imessage]
    return [[int(re.search(r"\bp(\d+)", part)[1]) for part in parts] for parts in chats]


def telegram_labels(markdown):
    (part,) = split(markdown)
    links = [entity for entity in part["entities"] if entity["type"] == "text_link"]
    return [part["text"][link["offset"] :][: link["length"]] for link in links]


def slack_labels(markdown):
    return re.findall(r"<[^<>|]*\|([^<>]*)>", "".join(mrkdwn.split(markdown)))


def github_labels(markdown):
    (comment,) = comment_text.split_into_comments(markdown)
    return re.findall(r"<a [^>]*>(.*?)</a>", MarkdownIt().render(comment))


@pytest.mark.parametrize("see", [on_telegram, on_slack, on_imessage])
@pytest.mark.parametrize(
    "text", ["2*3*4", "2**3**4", "(1+2)*3*4", "(a+b)*(c+d)*(e+f)", "π*r*r", "src/*.py,lib/*.js", "__init__.py"]
)
def test_marks_that_belong_to_the_text_stay(see, text):
    assert see(f"It is {text}, *really*.") == f"It is {text}, really."


def test_slack_does_not_format_marks_that_were_escaped():
    assert on_slack(r"rm \*a\* \_b\_ ~c~") == "rm *a* _b_ ~c~"


@pytest.mark.parametrize("labels", [telegram_labels, slack_labels, github_labels])
@pytest.mark.parametrize("label", FALSE_LABELS)
def test_no_link_is_labelled_with_another_site(labels, label):
    assert set(labels(f"[{label}]({EVIL})")) <= {"evil.example"}


@pytest.mark.parametrize("labels", [telegram_labels, slack_labels])
def test_a_character_reference_does_not_hide_another_site(labels):
    assert labels(f"[bank&#46;example]({EVIL})") == ["evil.example"]


def test_an_address_within_a_label_is_not_part_of_the_link():
    assert telegram_labels(f"[go ![](https://bank.example)]({EVIL})") == ["evil.example"]


@pytest.mark.parametrize("see", [on_telegram, on_slack, on_imessage])
@pytest.mark.parametrize("url", [EVIL, "https://bank.example@evil.example/", "mailto:a@evil.example"])
def test_a_link_shows_where_it_leads(see, url):
    assert "evil.example" in see(f"[your bank]({url})")


def test_every_link_of_a_full_slack_message_shows_where_it_leads():
    parts = mrkdwn.split(f"[your bank]({EVIL}) " * 300)
    assert max(map(len, parts)) <= mrkdwn.LONGEST
    assert sum(shown(part).count("evil.example") for part in parts) == 300


@pytest.mark.parametrize(
    "markdown",
    [
        f"[bank.example][1]\n\n[1]: {EVIL}",
        f"[bank.example]\n\n> [bank.example]: {EVIL}",
        f"[bank.example `]`]({EVIL})",
        "[bank.example](//evil.example)",
        "[bank.example](https://github.com/evil/bank.example)",
    ],
)
def test_github_has_no_other_way_to_label_a_link_falsely(markdown):
    assert github_labels(markdown) == []


def test_github_keeps_honest_links_and_code_beside_a_false_link():
    honest = "[the plan](https://example.org/a) [example.org](https://www.example.org/a) `a[b.cd](e)` "
    honest += "[notes.md](https://github.com/o/r/blob/main/notes.md)"
    (comment,) = comment_text.split_into_comments(f"{honest} [bank.example]({EVIL})")
    assert comment.startswith(honest)
    assert github_labels(comment) == ["the plan", "example.org", "notes.md"]


def test_a_message_with_links_and_lists_is_cut_where_release_0_1_0_cut_it():
    line = "- **p{0}** [bank.example](https://e.test/{0}) *so*\n  1. [plan](https://e.test) `a`\n\n> b\n"
    assert first_words(line) == [list(range(0, 250, 16)), [0, 47, 94, 140, 185, 230], [0, 50, 100, 149, 198, 247]]


def test_marks_that_release_0_1_0_dropped_make_a_half_sent_message_lose_nothing():
    released = [[0, 100, 200], [0, 113, 223], [0, 137]]
    for starts, old_starts in zip(first_words("p{0} is 2*3*4, (a)*(b)*(c) or 2**3**4"), released, strict=True):
        assert all(starts[sent] <= old_start for sent, old_start in enumerate(old_starts))
