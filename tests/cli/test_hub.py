"""Downloads, from a Hub and a file server that the tests run on this machine."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pytest
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

from references import SMALL_UNET

NAME = "owner/model"
WEIGHTS = "unet/diffusion_pytorch_model.safetensors"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, headers=None, body=b"", sent=None):
        self.send_response(status)
        length = {"Content-Length": len(body)} if self.server.hub.gives_lengths else {}
        for name, value in (length | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def serve_weights(self, hub):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        body = hub.read(WEIGHTS)
        time.sleep(hub.delay)
        if hub.corruptions > 0:
            hub.corruptions, body = hub.corruptions - 1, body[:-4] + b"oops"
        self.reply(206 if start else 200, body=body[start:], sent=max(hub.breaks_at - start, 0))

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.server is hub.files, self.command, self.path, self.headers))
        if mishaps := hub.mishaps.get((self.command, self.path.rpartition("/")[2])):
            return self.reply(*mishaps.pop(0), b"sorry")
        if self.path == "/blob":
            return self.serve_weights(hub)
        if self.server is hub.files:  # As a mirror that passes every request on.
            return self.reply(308, {"Location": f"http://127.0.0.1:{hub.api.server_port}{self.path}"})
        if self.path.startswith("/old/name/"):
            return self.reply(307, {"Location": self.path.replace("old/name", NAME)})
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        if hub.status or name != NAME:
            return self.reply(hub.status or 401)
        if unquote(revision) not in ("main", "refs/pr/1", hub.commit):
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": hub.commit}
        if not (hub.folder / file).is_file():
            return self.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        body = hub.read(file)
        etag = f'"{hub.etag or hashlib.sha256(body).hexdigest()}"'
        if file != WEIGHTS:
            return self.reply(200, headers | {"ETag": f"W/{etag}"}, body)
        headers |= {"X-Linked-Size": len(body)} if hub.gives_lengths else {}
        location = hub.location or f"http://127.0.0.1:{hub.files.server_port}/blob"
        return self.reply(302, headers | {"X-Linked-Etag": etag, "Location": location})

    do_HEAD = do_GET


class Hub:
    def __init__(self, folder):
        self.folder, self.home = folder / "served", folder / "home"
        self.commit, self.requests = "a" * 40, []
        self.status, self.etag, self.breaks_at, self.honours_ranges = None, None, 10**9, True
        self.gives_lengths, self.location, self.corruptions, self.delay, self.mishaps = True, None, 0, 0, {}
        self.publish()
        self.api, self.files = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        for server in (self.api, self.files):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self):
        DDPMPipeline(UNet2DModel(**SMALL_UNET), DDPMScheduler()).save_pretrained(self.folder)

    def read(self, file):
        return (self.folder / file).read_bytes()

    def environment(self, **more):
        own = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        return own | {"HF_ENDPOINT": f"http://127.0.0.1:{self.api.server_port}/", "HF_HOME": str(self.home), **more}

    def downloads(self):
        return [request for request in self.requests if request[1] == "GET"]

    def close(self):
        for server in (self.api, self.files):
            server.shutdown()
            server.server_close()


@pytest.fixture
def hub(tmp_path_factory):
    hub = Hub(tmp_path_factory.mktemp("hub"))
    yield hub
    hub.close()


def sample(ddim, hub, model=NAME, **variables):
    return ddim.array("--model", model, "--steps", 2, "--count", 1, env=hub.environment(**variables))


def python(hub, code, **variables):
    return subprocess.check_output([sys.executable, "-c", code], env=hub.environment(**variables), text=True)


def test_a_model_downloads_once_and_then_works_offline(ddim, hub):
    expected = sample(ddim, hub, hub.folder)
    assert np.array_equal(sample(ddim, hub), expected)
    hub.requests.clear()
    assert np.array_equal(sample(ddim, hub), expected)
    assert len(hub.requests) == 1 and not hub.downloads()
    assert np.array_equal(sample(ddim, hub, HF_HUB_OFFLINE="Yes"), expected)
    assert len(hub.requests) == 1
    hub.status = 503
    assert np.array_equal(sample(ddim, hub), expected)
    hub.close()
    assert np.array_equal(sample(ddim, hub), expected)
    assert "using the cached copy" in ddim.stderr


def test_the_cache_is_shared_with_diffusers_both_ways(ddim, hub):
    sample(ddim, hub)
    load = f"import diffusers; print(diffusers.DDPMPipeline.from_pretrained('{NAME}').unet.config.sample_size)"
    assert python(hub, load, HF_HUB_OFFLINE="1") == "8\n"

    other = {"HF_HUB_CACHE": str(hub.home / "other")}
    files = [str(path.relative_to(hub.folder)) for path in hub.folder.rglob("*.*")]
    fetch = f"import huggingface_hub; [huggingface_hub.hf_hub_download('{NAME}', file) for file in {files}]"
    python(hub, fetch, HF_ENDPOINT=f"http://127.0.0.1:{hub.api.server_port}", **other)
    hub.requests.clear()
    sample(ddim, hub, **other)
    assert not hub.downloads()


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_resumes_and_spares_the_older_commit(ddim, hub, honours_ranges):
    old = sample(ddim, hub)
    hub.publish()
    hub.commit, hub.breaks_at, hub.honours_ranges = "b" * 40, 70_000, honours_ranges
    ddim.refuses("sample", "--model", NAME, saying="run the command again", env=hub.environment())
    assert np.array_equal(sample(ddim, hub, HF_HUB_OFFLINE="1"), old)
    hub.breaks_at = 10**9
    assert np.array_equal(sample(ddim, hub), sample(ddim, hub, hub.folder))
    assert hub.downloads()[-1][3]["Range"] == "bytes=70000-"


@pytest.mark.parametrize(
    ("variables", "sent"),
    [({}, "Bearer stored"), ({"HF_TOKEN": "given"}, "Bearer given"), ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "on"}, None)],
)
def test_a_token_goes_to_the_hub_alone(ddim, hub, variables, sent):
    hub.home.mkdir()
    (hub.home / "token").write_text("stored\r\n")
    sample(ddim, hub, **variables)
    assert {(at_files, headers["Authorization"]) for at_files, _, _, headers in hub.requests} == {
        (False, sent),
        (True, None),
    }


def test_renamed_models_and_revisions(ddim, hub):
    expected = sample(ddim, hub, hub.folder)
    for name in ("old/name", f"{NAME}@refs/pr/1", f"{NAME}@{hub.commit}"):
        assert np.array_equal(sample(ddim, hub, name), expected)


def test_what_cannot_be_had_is_named(ddim, hub):
    ddim.refuses("sample", "--model", "owner/modle", saying="check the spelling", env=hub.environment())
    ddim.refuses("sample", "--model", NAME, saying="HF_HUB_OFFLINE is set", env=hub.environment(HF_HUB_OFFLINE="1"))
    hub.requests.clear()
    (ddim.folder / "local").mkdir()
    (ddim.folder / "scratch").symlink_to("unmounted")
    for path in ("runs/secret.pt", "runs/secret.ckpt", "local/secret", "scratch/secret"):
        ddim.refuses("sample", "--model", path, saying="Hub was not asked", env=hub.environment())
    assert not hub.requests
    hub.etag = "../../escaped"
    ddim.refuses("sample", "--model", NAME, saying="no usable ETag", env=hub.environment())
    hub.commit = "../../escaped"
    ddim.refuses("sample", "--model", NAME, saying="named no commit", env=hub.environment())
    hub.close()
    ddim.refuses("sample", "--model", NAME, saying="cannot reach", env=hub.environment())


@pytest.mark.parametrize("change", [{"location": "/blob"}, {"gives_lengths": False}, {"corruptions": 1}], ids=str)
def test_servers_that_answer_in_other_ways(ddim, hub, change):
    vars(hub).update(change)
    assert np.array_equal(sample(ddim, hub), sample(ddim, hub, hub.folder))


def test_a_mirror_that_redirects_keeps_the_token_to_itself(ddim, hub):
    found = sample(ddim, hub, HF_ENDPOINT=f"http://127.0.0.1:{hub.files.server_port}", HF_TOKEN="secret")
    assert np.array_equal(found, sample(ddim, hub, hub.folder))
    assert {headers["Authorization"] for at_mirror, _, _, headers in hub.requests if not at_mirror} == {None}


def test_a_proxys_404_is_not_remembered(ddim, hub):
    hub.mishaps["HEAD", WEIGHTS.rpartition("/")[2]] = [(404, {})]
    ddim.refuses("sample", "--model", NAME, saying="has no weights", env=hub.environment())
    # Version 0.1.0 left such a mark.
    mark = hub.home / "hub/models--owner--model/.no_exist" / hub.commit / WEIGHTS
    assert not mark.exists()
    mark.touch()
    sample(ddim, hub)
    assert not mark.exists()


def test_a_busy_hub_is_waited_for_as_long_as_it_asks(ddim, hub):
    hub.mishaps["HEAD", "model_index.json"] = [(429, {"Retry-After": 1}), (429, {"RateLimit": '"resolvers";r=0;t=2'})]
    hub.mishaps["GET", "blob"] = [(503, {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"})]
    sample(ddim, hub)
    assert [line[-3:] for line in ddim.stderr.splitlines()] == ["1 s", "2 s", "1 s"]
    hub.mishaps["HEAD", "model_index.json"] = [(429, {"Retry-After": 86400})]
    ddim.refuses("sample", "--model", "old/name", saying="try again later", env=hub.environment())


def test_a_corrupt_body_is_not_cached(ddim, hub):
    hub.corruptions = 100
    ddim.refuses("sample", "--model", NAME, saying="another SHA-256", env=hub.environment())
    hub.corruptions = 0
    assert np.array_equal(sample(ddim, hub), sample(ddim, hub, hub.folder))


def test_shards_share_one_download_without_file_locks(ddim, hub, without_locks):
    hub.delay, environment = 0.5, hub.environment(**without_locks)
    flags = ["sample", "--model", NAME, "--steps", 1, "--count", 3, "--out", "a/", "--shard"]
    runs = [subprocess.Popen(ddim.command(*flags, f"{i}/3"), cwd=ddim.folder, env=environment) for i in range(3)]
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    assert [path for _, _, path, _ in hub.downloads()].count("/blob") == 1


@pytest.mark.parametrize("commit", ["a" * 40, "b" * 40])
def test_a_read_only_cache(ddim, hub, tmp_path, commit):
    sample(ddim, hub)
    (hub.home / "hub/models--owner--model/refs/main").unlink()
    if commit != hub.commit:
        hub.commit = commit
        hub.publish()
    (tmp_path / "temporary").mkdir()
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -o bind,ro "$0" "$0" || exit 99; exec "$@"']
    command = [*mount, hub.home, *ddim.command("sample", "--model", NAME, "--steps", 2, "--count", 1, "--out", "a.npy")]
    environment = hub.environment(TMPDIR=str(tmp_path / "temporary"))
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    if result.returncode == 99 or result.stderr.startswith("unshare"):
        pytest.skip("this machine does not allow a folder to be mounted")
    assert result.returncode == 0, result.stderr
    assert np.array_equal(np.load(tmp_path / "a.npy"), sample(ddim, hub, hub.folder))
    assert list((tmp_path / "temporary").iterdir()) == []
