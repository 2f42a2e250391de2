"""Vectors from a server that speaks OpenAI's embeddings API, such as Ollama."""

import os
import time
from collections.abc import Callable
from copy import copy
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from graphstore.errors import InvalidInput, quote
from graphstore.search.results import SERVICE
from graphstore.secrets import find_secrets, redact
from graphstore.validation import check_name
from graphstore.wording import shorten

if TYPE_CHECKING:
    from requests import PreparedRequest, Response, Session

KEY_VARIABLE = "GRAPHSTORE_EMBED_KEY"

# The API takes 8,192 tokens a text, and 2,048 texts or 300,000 tokens a request.
_CHARACTERS = 2_000
_BATCH = 32
_TOO_LARGE = (400, 413, 422)
"""How a server with a smaller model, or smaller batches, says so."""
_FITS_ANY_MODEL = 100
_BLANK = "-"
_SEARCH_SECONDS = 3  # A hook must have time left to answer by words.
_PATIENT_SECONDS = 120
_RETRIES = 5
_PASSING_FAULTS = (408, 409, 429, 500, 502, 503, 504)
_REST_SECONDS = 30
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class EmbeddingService:
    """An `embedder` for a Store. `url` is the API's base, such as http://localhost:11434/v1."""

    def __init__(self, url: str, model: str) -> None:
        from hashlib import sha256

        from graphstore.search.models import prefixes

        check_name("An address or a model", url, model)
        self.url, self.model = _endpoint(url), model
        # Two servers may mean different models by one name.
        self.name = f"{SERVICE}{model}@{sha256(self.url.encode()).hexdigest()[:6]}"
        self.query_prefix, self.text_prefix = prefixes(model)
        self.background = 0.0
        self._is_probed = False
        self._is_patient, self._session = False, _session(self.url, retries=0)
        self._resting: tuple[float, str] = (0, "")

    def __repr__(self) -> str:
        return f"EmbeddingService({self.url!r}, {self.model!r})"

    def patient(self) -> Self:
        """For `embed`, which waits and tries again where a search would go on by words."""
        twin = copy(self)
        twin._is_patient, twin._session = True, _session(self.url, _RETRIES)
        twin._resting = (0, "")
        return twin

    def embed(self, texts: list[str], /) -> list[Any]:
        from graphstore.search.models import UNRELATED, background

        # These ride along with the first texts, which spares every hook a request.
        probes = [] if self._is_probed else [self.text_prefix + text for text in UNRELATED]
        sent = [redact(text)[:_CHARACTERS].strip() or _BLANK for text in probes + texts]
        batches = (sent[start : start + _BATCH] for start in range(0, len(sent), _BATCH))
        vectors = [vector for batch in batches for vector in self._request(batch)]
        if probes:
            self.background, self._is_probed = background(vectors[: len(probes)]), True
        return vectors[len(probes) :]

    def _request(self, texts: list[str]) -> list[Any]:
        """What is too large is halved, or one text would hold up all the others for good."""
        response = self._post(texts)
        if response.status_code in _TOO_LARGE:
            if half := len(texts) // 2:
                return self._request(texts[:half]) + self._request(texts[half:])
            if len(text := texts[0]) > _FITS_ANY_MODEL:
                return self._request([text[: len(text) // 2]])
            if text != _BLANK:  # If the service takes that, this text alone is left to its words.
                return [[0.0] * len(self._request([_BLANK])[0])]
        if response.status_code != 200:
            wait = response.headers.get("Retry-After", "")
            raise self._failure(self._refusal(response), int(wait) if wait.isdecimal() else 0)
        try:
            by_place = {each["index"]: each["embedding"] for each in response.json()["data"]}
            return [by_place[place] for place in range(len(texts))]
        except (ValueError, LookupError, TypeError):
            raise self._failure("did not answer with a vector for each text") from None

    def _post(self, texts: list[str]) -> "Response":
        import requests

        if time.monotonic() < self._resting[0]:
            raise InvalidInput(self._resting[1])
        seconds = _PATIENT_SECONDS if self._is_patient else _SEARCH_SECONDS
        post = partial(
            self._session.post,
            self.url,
            json={"model": self.model, "input": texts},
            auth=self._signed,  # As a header, it would give way to a login in .netrc.
            timeout=seconds,
            allow_redirects=False,  # The text goes to the user's address and no other.
        )
        try:
            return post() if self._is_patient else _within(seconds, post)
        except (requests.Timeout, TimeoutError):
            advice = "" if self._is_patient else "; `graphstore embed` waits longer for new texts"
            raise self._failure(f"took over {seconds} seconds{advice}", _REST_SECONDS) from None
        except requests.RequestException:
            raise self._failure("cannot be reached") from None

    def _signed(self, request: "PreparedRequest") -> "PreparedRequest":
        if key := self._key():
            request.headers["Authorization"] = f"Bearer {key}"
        return request

    def _key(self) -> str:
        is_openai = self.url.startswith("https://api.openai.com/")
        key = os.getenv(KEY_VARIABLE) or (os.getenv("OPENAI_API_KEY") if is_openai else None)
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The embedding service's key has a character that no key has.")
        return key

    def _refusal(self, response: "Response") -> str:
        hints = {401: f"; set {KEY_VARIABLE}", 404: "; check the model, and the /v1 of the address"}
        said = response.text.replace(key, "…") if (key := self._key()) else response.text
        reason = shorten(redact(" ".join(said[:1_000].split())), 200)
        return f"answered {response.status_code} ({reason}){hints.get(response.status_code, '')}"

    def _failure(self, what: str, rest_seconds: float = 0) -> InvalidInput:
        """While it rests, searches do not wait for it again."""
        message = f"The embedding service at {urlsplit(self.url).netloc} {what}."
        self._resting = (time.monotonic() + rest_seconds, message)
        return InvalidInput(message)


def _endpoint(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        parts = urlsplit("")
    if "@" in parts.netloc or find_secrets(url):
        raise InvalidInput(f"The address is saved, so put its key in {KEY_VARIABLE} instead.")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InvalidInput(f"{quote(url)} is not an address such as http://localhost:11434/v1.")
    base = parts.path.rstrip("/").removesuffix("/embeddings") if parts.path.strip("/") else "/v1"
    return parts._replace(path=f"{base}/embeddings", fragment="").geturl()


def _within(seconds: float, post: Callable[[], "Response"]) -> "Response":
    """The timeout of requests covers neither a name's look-up nor an answer that trickles in."""
    from concurrent.futures import Future

    outcome: Future[Response] = Future()

    def run() -> None:
        try:
            outcome.set_result(post())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()  # A pool's thread would be waited for at exit.
    return outcome.result(seconds)


def _session(url: str, retries: int) -> "Session":
    from requests import Session
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    again = Retry(
        retries,
        connect=1,
        read=1,
        allowed_methods=None,
        status_forcelist=_PASSING_FAULTS,
        backoff_factor=0.5,
        backoff_jitter=0.25,
        retry_after_max=_PATIENT_SECONDS,
        raise_on_status=False,
    )
    session = Session()
    session.trust_env = urlsplit(url).hostname not in _THIS_MACHINE  # Or a proxy gets the text.
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=again if retries else 0))
    return session
