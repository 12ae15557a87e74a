"""In a conversation on GitHub, what comes unasked mentions the owner."""

from quietdesk.model.run_requests import RunRequests
from rig.chat import Chat
from rig.github import on_phone
from rig.github_line import GitHubLine


def test_a_question_and_a_reminder_mention_the_owner_and_are_no_message(hosted):
    chat = Chat(hosted, GitHubLine(hosted.repo))
    chat.say("09:00", "Remind me to call Ann")
    asked = {"questions": ["Which Ann?"], "reminders": [{"text": "Call @ann", "at": "2027-01-04T09:30:00Z"}]}
    chat.play("09:00", answer="I will.", requests=RunRequests.model_validate(asked))
    hosted.plan("09:31")
    question, reminder = (text for _, text in on_phone(hosted.repo, "owner"))
    assert ("Which Ann?" in question, "Reminder" in reminder) == (True, True)
    assert on_phone(hosted.repo, "ann") == []
    assert hosted.plan("09:40") == []
