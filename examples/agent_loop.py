"""An agent loop with memory: brief the model before each turn, and keep what it learns.

`model` stands where a call to a language model would. Run this twice: the second
conversation starts out knowing what the first was told.
"""

import graphstore


def model(briefing: str, message: str) -> tuple[str, str | None]:
    """A reply, and anything worth remembering."""
    if message.startswith("Remember: "):
        return "Noted.", message.removeprefix("Remember: ")
    return f"From memory:\n{briefing}", None


with graphstore.Store("agent.db", actor="example agent") as store:
    for message in [
        "Remember: The job queue is Celery",
        "Remember: The job queue is Dramatiq",
        "Which job queue do we use?",
    ]:
        briefing = store.context(message, max_bytes=2000, sections=["core", "entities", "recall"])
        reply, lesson = model(briefing.text, message)
        print(f"> {message}\n{reply}")
        with store.transaction("turn"):
            store.append_turn("user", message)
            if lesson:
                saved = store.remember(lesson, kind="decision")
                # A real agent would show these to its model, and let it choose.
                outdated = [fact.id for fact, reason in saved.similar if reason == "contradiction"]
                store.remember(lesson, supersedes=outdated)

    print("Recalled:", [hit.fact.content for hit in store.recall("job queue", turns=False)])
