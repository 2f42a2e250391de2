"""Prompts to a coding agent that works on examples/memory.jsonl. The labels are model-labelled."""

_TRACEBACK = """```
Traceback (most recent call last):
  File "app/main.py", line 40, in run
    result = handler(request)
KeyError: 'user'
```"""

RELEVANT = {
    "can we deploy on Friday afternoon?": "No deploys from Friday",
    "how long do we hold a seat?": "Holds a seat for 15",
    "Why did we drop the Redis queue": "Replaced the Redis queue",
    "add a retry to the card charge in payments": "idempotency key",
    "what version of PostgreSQL do we run": "Runs version 16",
    "make the notifier send a text message at 23:00": "Sends no text messages",
    "fix the rounding in group discounts": "rounding error",
    "store the departure time in local time instead of UTC": "Stores every time in UTC",
    "count car-deck space per vehicle": "lane metres",
    "run terraform apply from my laptop": "never from a laptop",
    "when are signing keys rotated?": "Signing keys are rotated",
    "who is on call": "on call in weekly turns",
    "refunds for a cancelled sailing": "Refunds go out",
    "Make the checkout usable with the keyboard": "keyboard alone",
    "the gate scanner should work without a network, check that it does": "whole crossing",
    "squash and merge my pull request": "merged by squashing",
    "I've been reading through the code all morning and I think the structure is mostly fine. "
    "There are a few functions that are too long, but leave them for now. What I really need is "
    "for refunds to go out when a sailing is cancelled. Please keep the diff small and explain "
    "your reasoning as you go.": "Refunds go out",
    f"This blew up in staging:\n{_TRACEBACK}\nIt happens when the notifier retries a failed "
    "message. Can you look into it?": "Retries a failed message",
    "Plan for today\n- tidy the README\n- bump the linter\n- change the seat hold to 20 minutes\n"
    "- answer the review comments": "Holds a seat for 15",
    "ok so i was talking to a colleague earlier and she reckons we should probably move the job "
    "queue back to redis because its faster, what do you think": "Replaced the Redis queue",
    "Write a script that restores last night's backup so we can do the drill": "as a drill",
    "The wind forecast is force 9 tomorrow. What will happen?": "above force 8",
    "Download the passenger list earlier, say an hour before departure": "passenger list",
    "idempotency": "idempotency key",
}
"""Each with a part of the fact that the agent should be shown."""

IRRELEVANT = [
    "yes",
    "no",
    "ok, go on",
    "continue",
    "thanks!",
    "try again",
    "do it",
    "run it",
    "check",
    "keep going",
    "that works",
    "make it smaller",
    "what time is it",
    "commit this",
    "undo that change",
    "/compact",
    "rename this variable to total",
    "explain this function",
    "why does this fail?",
    "add a docstring to the main function",
    "write a haiku about autumn",
    "what is the difference between a list and a tuple in Python?",
    "Convert this class to a dataclass and keep the same fields",
    "how do I reverse a linked list",
    "the error message is unclear, reword it",
    "use a dictionary key instead of an index here",
    "remove the trailing space on every line",
    "is there a newer version of this library?",
    "read the file one more time and tell me what changed",
    "帮我解释一下这个函数",
    "Kannst du das bitte kürzer schreiben?",
    f"Fix this:\n{_TRACEBACK}",
    "I am preparing a talk for a meetup next month. It should take about 30 minutes. The first "
    "part is about generators, and the second about context managers. Keep it light. Can you "
    "draft an outline, with a joke or two, and a list of things to read afterwards?",
    "Go through every file in the folder. Sort the imports. Remove dead code. Do not change "
    "any behaviour. When you are done, show me a summary. Thanks.",
    "The CSS grid collapses on narrow screens. First find the rule that causes it, then propose "
    "two fixes. Wait for my answer before you apply one.",
]
