import pytest

from graphstore import NotFound, SecretRefused, Store
from graphstore.secrets import find_secrets

# Made up, and put together here so that scanners do not take this file for a leak.
FILL = "Ab3dEf6hIj9k"
KEY = "sk-" + "proj-" + FILL * 4
SECRETS = [
    ("aws_access_key_id", "AKIA" + "ABCDEFGH12345678"),
    ("aws_secret_access_key", "aws_secret_access_key = " + (FILL * 4)[:40]),
    ("google_api_key", "AIza" + (FILL * 3)[:35]),
    ("github_token", "ghp" + "_" + FILL * 3),
    ("github_token", "github" + "_pat_" + FILL * 6),
    ("openai_api_key", "sk-" + FILL * 3),
    ("openai_api_key", KEY),
    ("anthropic_api_key", "sk-" + "ant-api03-" + FILL * 5),
    ("huggingface_token", "hf" + "_" + FILL * 3),
    ("slack_token", "xox" + "b-1234567890-" + FILL),
    ("stripe_key", "sk" + "_live_" + FILL * 2),
    ("private_key_block", "-----BEGIN RSA " + f"PRIVATE KEY-----\n{FILL * 4}\n-----END"),
    ("jwt_token", f"eyJ{FILL}.eyJ{FILL}.{FILL}"),
    ("bearer_token", f"Authorization: Bearer {FILL * 3}"),
    ("connection_string_credentials", "postgres://app:" + "hunter2@db.example/app"),
    ("openai_api_key", "line\\n" + KEY),
    ("github_token", "token%3Dghp" + "_" + FILL * 3),
    ("slack_webhook", "https://hooks.slack" + f".com/services/T01/B01/{FILL * 2}"),
    ("secret_assignment", f"**Password**: `{FILL}`"),
    ("secret_assignment", f"API key: {FILL}"),
    ("secret_assignment", f"DEPLOY_TOKEN={FILL}"),
    ("secret_assignment", "db password = example1example2"),
    ("secret_assignment", f'DB_PASSWORD="{FILL}!"'),
]


@pytest.mark.parametrize(("rule", "secret"), SECRETS)
def test_each_kind_is_refused_by_name_and_never_repeated(store, rule, secret):
    with pytest.raises(SecretRefused, match=rule) as raised:
        store.remember(f"密钥是{secret} for now")
    assert secret[-10:] not in repr(raised.value) + str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 3f2a9c1e5b7d4a6f8c0e2b4d6f8a0c1e3b5d7f9a",
        "Tenant 123e4567-e89b-12d3-a456-426614174000",
        "the password is in the vault",
        "api_key = process.env.STRIPE_API_KEY_V2, or password = settings.DB2_PASSWORD",
        "secret: arn:aws:secretsmanager:us-east-1:123456789012:secret:prod",
        "Open http://localhost:8080?email=a@b.example or postgres://app:YOUR_PASSWORD@db/app",
        "Set api_key: ${OPENAI_API_KEY_2} in the file",
        "password = os.environ['DB_PASSWORD_2']",
        "Connect to postgres://app:${PASSWORD}@db:5432/app or https://example.com:8443/a@b",
        "The task-management-and-scheduling-service uses sk-learn",
        "Files start with -----BEGIN PRIVATE KEY----- as usual",
    ],
)
def test_ordinary_notes_pass(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s.add(KEY),
        lambda s: s.add("B", [KEY]),
        lambda s: s.add("B", type=KEY),
        lambda s: s.add("B", definition_source=KEY),
        lambda s: s.observe("A", KEY),
        lambda s: s.edit("A", "x", KEY),
        lambda s: s.edit_observation(1, KEY),
        lambda s: s.update("A", aliases=[KEY]),
        lambda s: s.update("A", extra={"deep": [{"password": FILL}]}),
        lambda s: s.rename("A", KEY),
        lambda s: s.relate("A", KEY, "B"),
        lambda s: s.relate("A", "r", "B", extra={KEY: 1}),
        *(
            lambda s, field=field: s.remember("x", **{field: KEY})
            for field in ("about", "title", "source", "id")
        ),
        lambda s: s.remember("x", tags=[KEY]),
        lambda s: s.revise("f1", KEY),
        lambda s: s.set_core(KEY),
        lambda s: s.append_turn("user", "x", extra={"summary": KEY}),
        lambda s: s.snapshot(KEY),
    ],
)
def test_every_field_of_every_write_is_checked(store, write):
    store.add("A", ["x"])
    with pytest.raises(SecretRefused):
        write(store)
    assert len(store.log()) == 1


def test_other_errors_do_not_repeat_a_secret_either(store):
    with pytest.raises(NotFound) as raised:
        store.observe(KEY, "x")
    assert FILL not in repr(raised.value) + str(raised.value)


def test_a_person_can_allow_one_and_doctor_lists_it_until_it_is_removed(db):
    with Store(db, allow_secrets=True) as store:
        store.add("A", [KEY])
    with Store(db) as store:
        assert store.doctor().secrets == ['observation 1 of "A": openai_api_key']
        store.forget("f1")
        assert store.doctor().secrets == []
