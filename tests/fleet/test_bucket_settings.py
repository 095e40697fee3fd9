"""Which server a bucket is on, in which region, and whose keys go there."""

import hashlib
import json
import os
import secrets
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import trustme

import thresher
from thresher.api.backups import backup, restore, verify_backups
from thresher.api.doctor import doctor
from thresher.archive.bucket import Bucket
from thresher.archive.bucket_address import BucketAddress
from thresher.archive.bucket_client import endpoint_in
from thresher.model.errors import ThresherError, UsageError

from support import aws
from support.minio import Minio
from support.site import Reply

EMPTY_LIST = Reply("<ListBucketResult></ListBucketResult>")


@pytest.fixture(autouse=True)
def env(project, monkeypatch):
    """Sets variables, or unsets them with None. Nothing of this machine's AWS is in reach."""

    def change(**values):
        for name, value in values.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))

    change(HOME=project.folder, NO_PROXY=None, no_proxy=None)
    (project.folder / ".aws").mkdir()
    # botocore works this out once, when it is imported.
    tokens = str(project.folder / ".aws/sso/cache")
    monkeypatch.setattr("botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR", tokens)
    return change


@pytest.fixture
def shop(project, site):
    site.stock(2)
    return project.source(site)


@pytest.fixture
def s3(minio_server):
    server = aws.Regions(minio_server)
    yield server
    server.close()


@pytest.fixture
def ours(s3, minio_server, env):
    """The name of the archive's bucket, which is not made yet."""
    env(THRESHER_S3_ENDPOINT=s3.url, THRESHER_S3_BUCKET=(name := new_name()))
    env(THRESHER_S3_ACCESS_KEY=minio_server.access_key)
    env(THRESHER_S3_SECRET_KEY=minio_server.secret_key)
    return name


@pytest.fixture(scope="module")
def in_europe(services):
    with Minio(region="eu-west-1") as server:
        yield server


def new_name():
    return f"test-{secrets.token_hex(8)}"


def said_by_doctor(check):
    found = [one for one in doctor() if one["check"] == check]
    return "\n".join("{status}: {detail} -> {remedy}".format(**one) for one in found)


def write_config(project, text):
    (project.folder / ".aws/config").write_text(text)


def test_no_variable_of_aws_or_of_a_proxy_changes_our_settings(shop, ours, s3, new_site, env):
    other = new_site()
    servers = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_PROXY_URL")
    env(**dict.fromkeys((*servers, "HTTP_PROXY", "http_proxy", "ALL_PROXY"), other.url))
    words = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "TOKEN", "PROFILE", "REGION")
    words += ("DEFAULT_REGION", "BUCKET", "CHECKSUM_ALGORITHM", "CONDITIONAL_PUT", "SSE_KMS_KEY_ID")
    env(**{f"AWS_{name}": "ambient" for name in words}, AWS_SERVER_SIDE_ENCRYPTION="aws:kms")
    switches = ("SKIP_SIGNATURE", "VIRTUAL_HOSTED_STYLE_REQUEST", "S3_EXPRESS", "REQUEST_PAYER")
    env(**{f"AWS_{name}": "true" for name in switches}, AWS_ALLOW_HTTP="false")

    assert thresher.run(shop).status == "ok"
    place = f"s3://{ours}-backups"
    assert backup(place)["place"] == f"{place} at {s3.host}"
    assert "ok: " in said_by_doctor("archive")
    assert "AWS_SERVER_SIDE_ENCRYPTION is not used" in said_by_doctor("archive")
    env(THRESHER_S3_BUCKET=f"{ours}-restored")
    restore(place, home="new")

    assert other.seen == []
    assert set(s3.regions) == {ours, f"{ours}-backups", f"{ours}-restored"}
    sent = "".join(f"{one.path}{one.headers}" for one in s3.seen).lower()
    assert not any(word in sent for word in ("ambient", "security-token", "payer", "encryption"))
    assert os.system('test "$AWS_SKIP_SIGNATURE" = true') == 0  # other programs still get it


def test_a_backup_goes_to_its_own_server_with_its_own_keys(shop, ours, s3, in_europe, env):
    env(AWS_ENDPOINT_URL_S3=s3.url, THRESHER_BACKUP_S3_ENDPOINT=in_europe.endpoint)
    thresher.run(shop)
    with pytest.raises(UsageError, match="set both THRESHER_BACKUP_S3_ACCESS_KEY"):
        backup(f"s3://{ours}")
    assert "failed: set both THRESHER_BACKUP_S3_ACCESS_KEY" in said_by_doctor("backups")
    env(THRESHER_BACKUP_S3_ACCESS_KEY=in_europe.access_key)
    env(THRESHER_BACKUP_S3_SECRET_KEY=in_europe.secret_key)
    assert backup(f"s3://{ours}")["place"].endswith(f":{in_europe.port}")
    assert list(Bucket(BucketAddress.find()).entries("backups")) == []
    assert f"release 0.1 sent backups to {s3.host}" in said_by_doctor("backups")
    with pytest.raises(ThresherError, match=f"no finished backup.*Release 0.1 wrote to {s3.host}"):
        restore(f"s3://{ours}/older", home="new")


def test_a_backup_is_not_made_in_the_archive_itself(shop, ours):
    thresher.run(shop)
    with pytest.raises(UsageError, match="is the archive itself"):
        backup(f"s3://{ours}/")
    assert backup(f"s3://{ours}/backups")["parts"] == 1


@pytest.mark.parametrize("has_the_bucket", [True, False])
def test_an_archive_that_went_to_the_ambient_server_is_pointed_out(
    shop, ours, s3, minio_server, in_europe, env, has_the_bucket
):
    thresher.run(shop)  # as 0.1 did with the settings below
    env(AWS_ENDPOINT_URL_S3=s3.url, THRESHER_S3_ENDPOINT=in_europe.endpoint)
    env(THRESHER_S3_SECRET_KEY=in_europe.secret_key)
    if has_the_bucket:
        Bucket(replace(BucketAddress.find(), region="eu-west-1")).create()
    s3.seen.clear()
    advice = f"Release 0.1 wrote to {s3.host} instead.*set THRESHER_S3_ENDPOINT to that server"
    with pytest.raises(ThresherError, match=advice):
        thresher.run(shop)
    said = said_by_doctor("captures" if has_the_bucket else "archive")
    assert "failed: " in said and f"-> Release 0.1 wrote to {s3.host}" in said
    assert s3.seen == []

    env(THRESHER_S3_ENDPOINT=s3.url, THRESHER_S3_SECRET_KEY=minio_server.secret_key)
    assert {one["status"] for one in doctor() if one["check"] in ("archive", "captures")} == {"ok"}
    assert thresher.replay(shop).status == "ok"


@pytest.mark.parametrize("name", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
def test_our_keys_are_not_guessed_to_be_for_an_ambient_server(env, name):
    env(THRESHER_S3_BUCKET="b", THRESHER_S3_ACCESS_KEY="a", THRESHER_S3_SECRET_KEY="s")
    env(**{name: "http://me:hunter2@127.0.0.1:1"})
    with pytest.raises(UsageError, match=f"for 127.0.0.1:1, which {name} names. Set THRESHER_S3_E"):
        BucketAddress.find()


def test_ambient_keys_do_not_go_to_our_server(site, env):
    env(THRESHER_S3_BUCKET="b", THRESHER_S3_ENDPOINT=site.url)
    env(AWS_ACCESS_KEY_ID="a", AWS_SECRET_ACCESS_KEY="s")
    assert "THRESHER_S3_PROFILE" in said_by_doctor("archive")
    assert site.seen == []


def test_an_https_server_needs_a_trusted_authority_and_may_be_behind_a_proxy(
    new_tls_site, site, env
):
    trusted, unknown = new_tls_site(), new_tls_site(ca=trustme.CA())
    trusted["*"], site["*"] = EMPTY_LIST, 403
    Bucket(BucketAddress("b", "", trusted.url, None, "a", "s")).create()
    assert [one.method for one in trusted.seen] == ["PUT", "GET"]
    with pytest.raises(ThresherError, match="SSL_CERT_FILE"):
        Bucket(BucketAddress("b", "", unknown.url, None, "a", "s")).check()
    env(HTTPS_PROXY=site.url, https_proxy=site.url)
    with pytest.raises(ThresherError, match="cannot reach"):
        Bucket(BucketAddress("b", "", trusted.url, None, "a", "s")).check()
    assert {(one.method, one.path) for one in site.seen} == {("CONNECT", trusted.host)}


@pytest.mark.parametrize("server", ["stand-in", "MinIO"])
def test_any_first_request_finds_the_buckets_region(project, s3, minio_server, in_europe, server):
    minio, url = (in_europe, in_europe.endpoint) if server == "MinIO" else (minio_server, s3.url)
    address = BucketAddress(new_name(), "", url, "eu-west-1", minio.access_key, minio.secret_key)
    Bucket(address).create()
    (file := project.folder / "file").write_bytes(b"abcdef")

    def unaware():
        return Bucket(replace(address, region=f"wrong-{secrets.token_hex(4)}"))

    unaware().upload(file, "a")
    assert unaware().size("a") == 6
    assert unaware().read("a", [(1, 2)]) == [b"bc"]
    assert b"".join(unaware().chunks("a")) == b"abcdef"
    assert [one.name for one in unaware().entries()] == ["a"]
    unaware().delete("a")
    with pytest.raises(FileNotFoundError):
        unaware().size("a")


def test_buckets_are_made_in_their_regions_and_found_without_them(shop, ours, s3, env):
    env(THRESHER_S3_REGION="eu-west-1", THRESHER_BACKUP_S3_REGION="ap-south-1")
    thresher.run(shop)
    backup(f"s3://{ours}-backups")
    assert s3.regions == {ours: "eu-west-1", f"{ours}-backups": "ap-south-1"}

    env(THRESHER_S3_REGION=None, THRESHER_BACKUP_S3_REGION=None)
    assert thresher.run(shop, force=True).status == "ok"
    assert verify_backups(f"s3://{ours}-backups")[0]["damage"] == []
    env(THRESHER_S3_REGION="us-west-2")
    assert "-> Set THRESHER_S3_REGION to eu-west-1" in said_by_doctor("archive")


def test_a_region_that_is_not_told_names_its_setting(site, env):
    site["*"] = aws.error(301, "PermanentRedirect")
    env(THRESHER_S3_ENDPOINT=site.url, THRESHER_S3_BUCKET="b")
    env(THRESHER_S3_ACCESS_KEY="a", THRESHER_S3_SECRET_KEY="s")
    assert "-> Set THRESHER_S3_REGION to the bucket's region" in said_by_doctor("archive")
    with pytest.raises(ThresherError, match="Set THRESHER_BACKUP_S3_REGION"):
        verify_backups("s3://backups")


@pytest.mark.parametrize(
    ("region", "written", "used"),
    [
        ("eu-west-1", "s3.amazonaws.com", "s3.eu-west-1.amazonaws.com"),
        ("eu-west-1", "s3.us-east-2.amazonaws.com", "s3.eu-west-1.amazonaws.com"),
        ("us-west-2", "s3-fips.us-east-1.amazonaws.com", "s3-fips.us-west-2.amazonaws.com"),
        ("cn-north-1", "s3.amazonaws.com", "s3.cn-north-1.amazonaws.com.cn"),
        ("eu-west-1", "s3.amazonaws.com.example", "s3.amazonaws.com.example"),
    ],
)
def test_only_aws_has_a_host_for_each_region(region, written, used):
    assert endpoint_in(region, f"https://{written}") == f"https://{used}"


@pytest.mark.parametrize("way", ["variables", "keys", "process", "role", "sso"])
def test_without_settings_of_ours_aws_gives_the_keys(
    project, shop, s3, minio_server, new_site, env, way
):
    access, secret = minio_server.access_key, minio_server.secret_key
    keys = {"Version": 1, "AccessKeyId": access, "SecretAccessKey": secret}
    (project.folder / "keys.json").write_text(json.dumps(keys))
    issuer = new_site()
    issuer["/"] = aws.assumed_role(access, secret)
    issuer["/federation/credentials"] = aws.role_credentials(access, secret)
    lines = {
        "variables": "",
        "keys": f"aws_access_key_id = {access}\naws_secret_access_key = {secret}",
        "process": f"credential_process = cat {project.folder}/keys.json",
        "role": ROLE,
        "sso": SSO,
    }
    write_config(
        project, f"[profile work]\nregion = eu-west-1\nendpoint_url = {s3.url}\n{lines[way]}"
    )
    sign_on(project, aws.in_an_hour())
    env(AWS_ENDPOINT_URL_STS=issuer.url, AWS_ENDPOINT_URL_SSO=issuer.url)
    env(AWS_PROFILE="work", THRESHER_S3_BUCKET=(name := new_name()))
    if way == "variables":
        env(AWS_ACCESS_KEY_ID=access, AWS_SECRET_ACCESS_KEY=secret, AWS_ENDPOINT_URL_S3=s3.url)

    assert thresher.run(shop).status == "ok"
    assert backup(f"s3://{name}-backups")["parts"] == 1
    assert s3.regions == {name: "eu-west-1", f"{name}-backups": "eu-west-1"}
    assert bool(issuer.seen) == (way in ("role", "sso"))


ROLE = """role_arn = arn:aws:iam::123456789012:role/scraper
source_profile = base
[profile base]
aws_access_key_id = base
aws_secret_access_key = hunter2
"""
SSO = """sso_start_url = https://portal.example/start
sso_region = eu-west-1
sso_account_id = 123456789012
sso_role_name = scraper
"""


def sign_on(project, until):
    """Leaves the token that `aws sso login` would."""
    (cache := project.folder / ".aws/sso/cache").mkdir(parents=True)
    name = hashlib.sha1(b"https://portal.example/start").hexdigest()
    token = {"accessToken": "hunter2", "expiresAt": f"{until:%FT%TZ}"}
    (cache / f"{name}.json").write_text(json.dumps(token))


def test_our_profile_beats_ambient_keys_and_its_keys_are_renewed(project, site, env):
    (project.folder / "keys.py").write_text(
        "import datetime, json, secrets\n"
        "end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=5)\n"
        "print(json.dumps({'Version': 1, 'AccessKeyId': 'own' + secrets.token_hex(), "
        "'SecretAccessKey': 's', 'SessionToken': 'own', 'Expiration': end.isoformat()}))"
    )
    write_config(project, f"[profile own]\ncredential_process = {sys.executable} -S keys.py")
    env(AWS_ACCESS_KEY_ID="ambient", AWS_SECRET_ACCESS_KEY="s", AWS_SESSION_TOKEN="ambient")
    env(THRESHER_S3_BUCKET="b", THRESHER_S3_ENDPOINT=site.url, THRESHER_S3_PROFILE="own")
    env(AWS_PROFILE="absent", AWS_REGION="ambient")
    site["*"] = EMPTY_LIST
    for _ in range(2):
        Bucket(BucketAddress.find()).check()
    assert len({aws.signer(one)[0] for one in site.seen}) == 2
    assert {one.headers["x-amz-security-token"] for one in site.seen} == {"own"}
    assert "ambient" not in "".join(str(one.headers) for one in site.seen)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("", "(work) could not be found -> Name a profile that works"),
        ("[profile work]\nregion = eu-west-1", "there are none -> Name a profile"),
        ("[profile work\nhunter2", "Unable to parse config file"),
        ("[profile work]\ncredential_process = echo hunter2", "cannot get keys"),
        ("[profile work]\ncredential_process = /absent/program", "No such file"),
        (f"[profile work]\nmfa_serial = arn:aws:iam::1:mfa/me\n{ROLE}", "asks for an MFA code"),
        (f"[profile work]\n{SSO}", "has expired -> Run: aws sso login --profile work"),
    ],
)
def test_a_profile_that_gives_no_keys_is_named(project, shop, site, env, config, words):
    write_config(project, config)
    sign_on(project, datetime.now(UTC) - timedelta(hours=1))
    env(THRESHER_S3_PROFILE="work", THRESHER_S3_ENDPOINT=site.url, THRESHER_S3_BUCKET="b")
    # None of these stands in for the profile.
    (project.folder / ".boto").write_text(f"[Credentials]\n{ROLE.partition('[profile base]')[2]}")
    env(AWS_ACCESS_KEY_ID="a", AWS_SECRET_ACCESS_KEY="s", AWS_ENDPOINT_URL=site.url)
    assert words in (said := said_by_doctor("archive"))
    assert "hunter2" not in said + project.cli("run", shop, code=1).stderr
    assert site.seen == []
