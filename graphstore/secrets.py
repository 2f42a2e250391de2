"""Recognising credentials, so that they are neither stored nor repeated.

The rules look for the shapes of known keys. There is no test of entropy, which would
also catch commit hashes and UUIDs. Every rule takes time linear in the text.
"""

import re
from functools import cache

# Where a key can begin: also after "_", and after an escape such as \n or %3D in pasted text.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_RULES = {
    "private_key_block": r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:\s|\\[nr]|[\w-]{1,20}: [\w,-]{1,80}|Version: .{1,80}){0,40}+[A-Za-z0-9+/=]{8}"
    r"[A-Za-z0-9+/=\s\\]*",
    "aws_access_key_id": _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "aws_secret_access_key": r"(?i:aws[_ -]?secret[_ -]?access[_ -]?key)"
    r"[\"'\s]{0,9}[:=][\"'\s]{0,9}[A-Za-z0-9/+=]{40}",
    "google_api_key": _START + r"AIza[\w-]{35}",
    "github_token": _START + r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,})",
    "gitlab_token": _START + r"glpat-[\w-]{20,}",
    "anthropic_api_key": _START + r"sk-ant-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}",
    "openai_api_key": _START + r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "huggingface_token": _START + r"hf_[A-Za-z0-9]{30,}",
    "npm_token": _START + r"npm_[A-Za-z0-9]{36,}",
    "pypi_token": _START + r"pypi-AgE[\w-]{50,}",
    "slack_token": _START + r"xox[baprs]-[A-Za-z0-9-]{10,}",
    "slack_webhook": r"://hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/\w{24}",
    "stripe_key": _START + r"[sr]k_(?:live|test)_[A-Za-z0-9]{24,}",
    "jwt_token": r"(?<![\w-])eyJ[\w-]{4,}+\.eyJ[\w-]{4,}+\.[\w-]{4,}",
    "bearer_token": _START + r"[Bb]earer (?=[\w.~+/-]{0,200}\d)[\w.~+/-]{24,}",
    # A placeholder such as ${PASSWORD}, <password> or *** stands for a secret and is none.
    "connection_string_credentials": r"://[^\s:/@]{0,200}:"
    r"(?![$<{*%]|\d{1,5}[?#]|(?i:(?:your[_-]?)?password|pass|xxx+|\.\.\.)@)[^\s/@]{1,200}@[\w\[]",
    "secret_assignment": r"(?:(?i:password|passwd|pwd|secret|api[ _-]?key|secret[_-]?key(?:_base)?"
    r"|(?:access|auth)[_-]?token)|_TOKEN)[\"'`*]{0,2}\s{0,9}(?:=>|[:=])(?:\*\* )?\s{0,9}+[\"'`]?+"
    # A placeholder, a path, a call or a reference says where the secret is.
    r"(?![$<{/~]|[a-z]{2,9}://|[A-Z]:\\|arn:aws|(?i:your[_-])|[\w.]{1,60}[(\[]"
    r"|(?:process\.env|import\.meta|env|settings|config|secrets|self|this)\.[A-Za-z])"
    r"(?=[^\s\"']{0,200}\d)[^\s\"']{12,}",
}

# Most text has none of these, and looking for them is far cheaper than trying each rule.
_CLUES = (
    *("private key", "akia", "asia", "aiza", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    *("glpat-", "sk-", "hf_", "npm_", "pypi-", "xox", "k_live_", "k_test_", "eyj", "bearer "),
    *("://", "passw", "pwd", "secret", "key", "token"),
)


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{name}>{rule})" for name, rule in _RULES.items()), re.ASCII)


def _has_clue(text: str) -> bool:
    return any(map(text.lower().__contains__, _CLUES))


def find_secrets(text: str) -> list[str]:
    """The names of the rules that the text breaks."""
    if not _has_clue(text):
        return []
    return sorted({str(match.lastgroup) for match in _pattern().finditer(text)})


def redact(text: str) -> str:
    """The text with each secret replaced by the name of its rule."""
    if not _has_clue(text):
        return text
    return _pattern().sub(lambda match: f"[{match.lastgroup}]", text)
