"""The mail that asks for an approval."""

from orchestration.operations.submit import Submission, submit
from tests.notifications.orchestrator import ADA
from tests.support.mail import text_of


def test_the_question_is_mailed_to_those_who_hear_of_errors(orchestrator, mailbox):
    orchestrator.general(mail={"to": "ops@example.com", "only_final": True, "after_failures": 3})
    steps = [{"approve": "Pay $iban"}, "a"]
    orchestrator.apply(workflow="pay", variables={"iban": "one"}, jobs={"a": "true"}, steps=steps)
    (order,) = submit([Submission("pay")], ADA)
    orchestrator.deliver()
    (mail,) = mailbox.to("ops@example.com")
    assert mail["Subject"] == f"pay waits for an approval in order {order}"
    assert "Pay one" in text_of(mail)
