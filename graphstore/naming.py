"""Names and ids for what is stored without one."""

import os

DEFAULT_CONVERSATION = "Conversation"

_NAME_WORDS = 8
_NAME_CHARACTERS = 60
_ID_LETTERS = "abcdefghjkmnpqrstvwxyz0123456789"


def note_name(title: str | None, content: str) -> str:
    """The name of the entity that holds a note: its title, or else its first words."""
    if title and title.strip():
        return " ".join(title.split())
    words = content.lstrip("#*-> \t\r\n")[:1000].partition("\n")[0].split()
    whole = " ".join(words)
    name = " ".join(words[:_NAME_WORDS])
    if len(name) > _NAME_CHARACTERS:
        name = name[: _NAME_CHARACTERS + 1].rpartition(" ")[0] or name[:_NAME_CHARACTERS]
    return (name if name == whole else f"{name}…") or "Note"


def new_note_id() -> str:
    """Random, so that notes made on two branches do not clash. The "n" tells it from "f12"."""
    return "n" + "".join(_ID_LETTERS[byte % 32] for byte in os.urandom(9))
