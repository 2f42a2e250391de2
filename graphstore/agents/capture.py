"""Keeping what was said and changed in a session, if its user has turned that on."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from graphstore import GraphstoreError, Store, times
from graphstore.agents.hook_input import HookInput
from graphstore.formats import transcripts
from graphstore.formats.transcripts import opening_words
from graphstore.formats.transcripts.clients import READERS, Edited, Said, Step, steps_of
from graphstore.formats.transcripts.spoken import spoken
from graphstore.location import PROJECT_FOLDER, Location, private_store, sessions_store
from graphstore.memory import activity
from graphstore.memory.sessions import Progress
from graphstore.naming import conversation_name
from graphstore.project import checkout
from graphstore.records import Fact
from graphstore.scopes.captured import Captured, Setting
from graphstore.secrets import redact
from graphstore.validation import without_surrogates
from graphstore.wording import both_ends, count

# These bound the work of one hook. `graphstore import` reads a transcript whole.
MOST_BYTES = 2 * 1024**2
_MOST_TURNS = 50
_TURN_CHARACTERS = 8_000
_MOST_FILES = 200
_COMPARED = 4 * _MOST_TURNS
_LOOKS, _PAUSE_SECONDS = 50, 0.02

PAUSED = (
    "A prompt left <private> open. Until one has </private>, graphstore captures nothing of this "
    "session, and adds no notes to its prompts."
)


def turn_on() -> str:
    """For set-up, which does not overrule a user who has declined."""
    if (setting := Setting.read()).is_on is None:
        (setting := setting._replace(is_on=True)).save()
    return describe(setting)


def decline() -> str:
    (setting := Setting.read()._replace(is_on=False)).save()
    return describe(setting)


def describe(setting: Setting) -> str:
    if not setting.is_on:
        return "Your sessions are not captured. `graphstore capture --on` starts that."
    return (
        "Your sessions are captured: prompts, answers and the names of changed files are kept "
        f"for {count(setting.days, 'day')}, privately and never in git, so that the next session "
        "knows where you left off. `graphstore capture --off` stops that."
    )


class Capture:
    """What one hook keeps of its session, in a project."""

    def __init__(self, location: Location, client: str, given: HookInput) -> None:
        assert location.project
        self._location, self._project = location, location.project
        self._client, self._given = client, given
        self._name = conversation_name(client, given.session)
        self._setting = Setting.read(self._project)

    def note_prompt(self) -> None:
        if self._setting.is_on and (prompt := _kept(self._given.prompt)):
            self._update(lambda progress: progress._replace(prompt=prompt, at=times.now()))

    def note_edits(self, edited: Sequence[Path]) -> None:
        if self._setting.is_on and edited:
            branch = checkout.branch_of(self._project)
            self._update(lambda progress: self._with(progress, branch, edited))

    def _update(self, change: Callable[[Progress], Progress]) -> None:
        with Captured(self._project) as store, store.capturing(self._name) as progress:
            if not progress.at:  # What the session has said so far was not said to be kept.
                progress = Progress(read=size_of(self._given.transcript))
            store.set_progress(self._name, change(progress))

    def end_turn(self, *, is_private: bool, is_answered: bool = False) -> None:
        """Or pause in one, before compaction."""
        if self._setting.is_on or sessions_store(self._project).database.exists():
            if is_answered and self._client == "copilot" and self._given.transcript:
                _wait_for_copilot(self._given.transcript)
            with Captured(self._project) as store:
                if self._setting.is_on and not is_private:
                    self._keep(store, checkout.branch_of(self._project))
                else:
                    self._pass_over(store)
                store.expire(self._setting)

    def _pass_over(self, store: Captured) -> None:
        """What is said in private, or while capture is off, must not be kept by a later hook."""
        with store.capturing(self._name) as progress:
            done = Progress(size_of(self._given.transcript), files=progress.files)
            store.set_progress(self._name, done)

    def _keep(self, store: Captured, branch: str) -> None:
        name, given = self._name, self._given
        with store.capturing(name) as progress:
            steps, read = new_steps(self._client, given.transcript, progress.read)
            if not progress.at:  # Capture was turned on in the middle of this turn.
                steps = _last_turn(steps)
            turns = self._new_turns(steps, store.last_turns(name, _COMPARED), progress)
            for role, text, at, id in turns:
                extra = {"branch": branch} | ({"id": id} if id else {})
                at = min(at or times.now(), times.now())
                store.append_turn(role, text, conversation=name, at=at, extra=extra)
            edited = [Path(step.path) for step in steps if isinstance(step, Edited)]
            done = self._with(Progress(read, "", times.now(), progress.files), branch, edited)
            store.set_progress(name, done)
        # No transcript says what a shell command changed, but the time of a file does.
        start = next(filter(None, (turn.at for turn in turns)), None)
        if start and activity.is_alone(self._location, given.session, start):
            known = {self._project / file for file in done.files.get(branch, ())}
            self.note_edits([f for f in _changed_since(start, self._project) if f not in known])

    def _new_turns(self, steps: list[Step], stored: list[Fact], progress: Progress) -> list[Said]:
        """What the hooks were told fills in where the transcript lags, or there is none."""
        since = self._setting.since
        said = [step for step in steps if isinstance(step, Said) and (step.at or since) >= since]
        new = transcripts.unseen(_fewer(said), [*self._imported(), *stored])
        turns = [turn._replace(text=_kept(turn.text)) for turn in new]
        if not any(turn.role == "user" for turn in turns):
            asked = next((fact.content for fact in reversed(stored) if fact.role == "user"), "")
            told = _kept(self._given.prompt)
            if progress.prompt:
                turns.insert(0, Said("user", progress.prompt, progress.at))
            elif told and opening_words(told) != opening_words(asked):
                turns.insert(0, Said("user", told))
        role, last, *_ = [("", ""), *((f.role, f.content) for f in stored), *turns][-1]
        answer = _kept(self._given.answer)
        # Gemini reports all that it said in the turn as one answer.
        if answer and not (role == "assistant" and answer.endswith(str(last)[-200:])):
            turns.append(Said("assistant", answer))
        return turns

    def _imported(self) -> list[Fact]:
        if (place := private_store(self._project)).database.exists():
            with suppress(GraphstoreError), Store(place, read_only=True) as private:
                return private.turns(self._name, last=_COMPARED)
        return []

    def _with(self, progress: Progress, branch: str, edited: Sequence[Path]) -> Progress:
        files = _inside(self._project, self._given.folder, edited[-_MOST_FILES:])
        names = [*progress.files.get(branch, ()), *map(redact, files)]
        latest = list(dict.fromkeys(reversed(names)))[:_MOST_FILES]
        return progress._replace(files={**progress.files, branch: latest[::-1]})


def new_steps(client: str, transcript: Path | None, start: int) -> tuple[list[Step], int]:
    """Those past a place in a transcript, of its last MOST_BYTES only, and the new place."""
    if not (transcript and client in READERS and transcript.is_file()):
        return [], start
    data, size = _tail(transcript, start, MOST_BYTES)
    whole, _, unfinished = data.rpartition(b"\n")
    if any(transcripts.parsed([unfinished])):
        whole, unfinished = data, b""
    return list(steps_of(client, transcripts.parsed(whole.split(b"\n")))), size - len(unfinished)


def _wait_for_copilot(transcript: Path) -> None:
    """It tells its hook no answer, and writes its transcript, or even makes it, a moment later."""
    for _ in range(_LOOKS):
        end = _tail(transcript, 0, 2**14)[0] if transcript.is_file() else b""
        if end.rfind(b'"agentStop"') > end.rfind(b'"assistant.turn_start"'):
            return
        time.sleep(_PAUSE_SECONDS)


def _tail(transcript: Path, start: int, most: int) -> tuple[bytes, int]:
    """With the size of the file. One that has shrunk was written afresh."""
    with transcript.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(start := max(start if start <= size else 0, size - most))
        return file.read(size - start), size


def size_of(transcript: Path | None) -> int:
    return transcript.stat().st_size if transcript and transcript.is_file() else 0


def _last_turn(steps: list[Step]) -> list[Step]:
    prompts = (n for n, step in enumerate(steps) if isinstance(step, Said) and step.role == "user")
    return steps[max(prompts, default=0) :]


def _fewer(said: list[Said]) -> list[Said]:
    """Of a long run, the end and the prompt that led to it."""
    end = said[-_MOST_TURNS:]
    if any(turn.role == "user" for turn in end):
        return end
    return [turn for turn in said if turn.role == "user"][-1:] + end


def _kept(text: str) -> str:
    """Masked before its middle goes, since half a secret would not be recognised."""
    # Masking takes time, so a great deal is cut first. Neither new end is kept.
    masked = redact(both_ends(spoken(text), 20 * _TURN_CHARACTERS))
    return both_ends(masked, _TURN_CHARACTERS, " … ")


def _changed_since(start: str, project: Path) -> Iterator[Path]:
    listed = checkout.ask(project, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    for file in (project / name for name in (listed or "").split("\0")[: 10 * _MOST_FILES] if name):
        with suppress(OSError):
            if file.stat().st_mtime >= datetime.fromisoformat(start).timestamp():
                yield file


def _inside(project: Path, folder: Path | None, files: Iterable[Path]) -> Iterator[str]:
    """Those that are the project's own, as it calls them."""
    for file in files:
        with suppress(ValueError, OSError):
            path = ((folder or project) / file).resolve().relative_to(project.resolve())
            if PROJECT_FOLDER not in path.parts:
                yield without_surrogates(path.as_posix())
