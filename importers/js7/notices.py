"""Notices become events. An event is for an order's date, so that is what a board's notices must be told apart by."""

from typing import Any

from importers.conversion import Draft

from .expressions import Expression, Untranslatable, parse
from .inventory import Entry
from .links import Links
from .nodes import Node, todo_for_unknown_keys
from .values import is_date_of_order


def post(node: Node, links: Links, draft: Draft) -> list[dict[str, Any]]:
    boards = node.list_of(str, "noticeBoardNames", "boardPaths") or [node.text("noticeBoardName", "boardPath")]
    steps = [{"post": links.event_name(board)} for board in boards]
    for board, step in zip(boards, steps, strict=True):
        _check_board(board, node, step, links, draft)
    return steps


def expect(node: Node, links: Links, draft: Draft) -> list[dict[str, Any]]:
    single = node.text("noticeBoardName", "boardPath")
    boards = [single] if single else _all_of(parse(node.text("noticeBoardNames", "boardPaths")))
    conditions = [{"event": links.event_name(board)} for board in dict.fromkeys(boards)]
    step = {"wait": conditions if len(conditions) > 1 else conditions[0]}
    for board in boards:
        _check_board(board, node, step, links, draft)
    if node.text("whenNotAnnounced") not in ("", "Wait"):
        advice = "Wait for the workflow that posts it, with if_not_planned: pass."
        draft.todo(node.place, f"JS7 did not wait for a notice that no planned order would post. {advice}", step)
    if node.text("TYPE") == "ConsumeNotices":
        if links.has_many_orders(draft) or any(links.times_expected(board) > 1 for board in boards):
            draft.todo(node.place, "JS7 removed the notice after this block. An event lets every order pass.", step)
        else:
            draft.note(node.place, "An event stays posted, so a second order for the same date does not wait for it.")
    return [step]


def _all_of(expression: Expression) -> list[str]:
    if expression.kind == "&&":
        return [board for part in expression.parts for board in _all_of(part)]
    if expression.kind == "++" and len(expression.parts) == 1:  # This is a name in double quotes.
        return _all_of(expression.parts[0])
    if expression.kind != "text":
        raise Untranslatable("a wait needs all of its events here, and cannot take one of several")
    return [expression.word]


def _check_board(name: str, node: Node, step: object, links: Links, draft: Draft) -> None:
    if not (board := links.inventory.find("noticeboard", name)):
        draft.todo(node.place, f"The notice board {name} is not in the input. Its event is for the order's date.", step)
    elif not _goes_by_date(board):
        message = f"The notices of {name} do not go by the daily plan's date alone, as an event does."
        draft.todo(board.root.place, message, step)
    elif board.root.raw("endOfLife"):
        draft.note(board.root.place, "An event stays posted for its date, and has no end of life.")
    if board:
        board.root.pass_over("endOfLife")
        todo_for_unknown_keys(board.root, draft, step)


def _goes_by_date(board: Entry) -> bool:
    root = board.root
    keys = [
        root.text("postOrderToNoticeId", "postOrderToNoticeKey", "toNotice").strip(),
        root.text("expectOrderToNoticeId", "expectOrderToNoticeKey", "readingOrderToNoticeId").strip(),
    ]
    try:
        if root.text("boardType") == "PLANNABLE" or root.text("TYPE") == "PlannableBoard":
            # Such a board keeps each day's notices apart by itself.
            return keys[0] == keys[1] and (keys[0] in ("", '""') or parse(keys[0]).kind == "text")
        return all(is_date_of_order(parse(key)) for key in keys)
    except Untranslatable:
        return False
